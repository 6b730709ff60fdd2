// Package bench puts a server under load, and measures its answers.
package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/guardian/guardian/pkg/acs"
)

// A Load says how much to send, and for how long.
type Load struct {
	Sessions int
	// Rate is the steps a second, of all sessions together. At 0, each session
	// sends its next step as soon as it has the last answer.
	Rate float64

	Warmup   time.Duration // Its steps are checked, but not measured.
	Duration time.Duration
	Steps    int64 // If it is above 0, the run ends when so many have been measured.

	// Progress is told after each step how many steps have been measured. Optional.
	Progress func(steps int64)
}

// A Session sends one step each time that it is called. It returns an error
// unless the answer is a good one.
type Session func(context.Context) (acs.Decision, error)

// An Opener starts a session on a connection that is its own.
type Opener func(context.Context, *Conn) (Session, error)

// A Report is the result of a run.
type Report struct {
	Sessions  int                    `json:"sessions"`
	Seconds   float64                `json:"seconds"`
	Steps     int64                  `json:"steps"` // They had a good answer, after the warm-up.
	PerSecond float64                `json:"per_second"`
	Latency   Latency                `json:"latency_ms"`
	Decisions map[acs.Decision]int64 `json:"decisions"`
	// WarmupSteps had a good answer too, and count toward nothing else.
	WarmupSteps int64 `json:"warmup_steps"`
	// Failed counts the steps with no answer or a bad one, the warm-up's included.
	Failed       int64  `json:"failed"`
	FirstFailure string `json:"first_failure,omitempty"`
}

// failurePause keeps a session whose server has gone from spinning.
const failurePause = 10 * time.Millisecond

// Run opens the sessions, and sends steps until the load or ctx ends. The error
// is that of a session that would not open.
func Run(ctx context.Context, load Load, open Opener) (*Report, error) {
	sessions := make([]Session, load.Sessions)
	opening, openCtx := errgroup.WithContext(ctx)
	opening.SetLimit(32)
	for i := range sessions {
		conn := new(Conn)
		defer conn.Close()
		opening.Go(func() (err error) {
			sessions[i], err = open(openCtx, conn)
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return nil, err
	}

	r := &run{Load: load, start: time.Now()}
	r.report = Report{Sessions: load.Sessions, Decisions: map[acs.Decision]int64{}}
	r.measureFrom = r.start.Add(load.Warmup)
	ctx, cancel := context.WithDeadline(ctx, r.measureFrom.Add(load.Duration))
	defer cancel()
	var sending sync.WaitGroup
	for i, session := range sessions {
		sending.Go(func() { r.send(ctx, i, session) })
	}
	sending.Wait()

	if elapsed := time.Since(r.measureFrom); elapsed > 0 {
		r.report.Seconds = elapsed.Seconds()
		r.report.PerSecond = float64(r.report.Steps) / elapsed.Seconds()
	}
	r.report.Latency = r.latencies.summary()
	return &r.report, nil
}

type run struct {
	Load
	start, measureFrom time.Time    // The warm-up lies between them.
	begun              atomic.Int64 // It counts the steps since measureFrom.

	mu        sync.Mutex // It guards the rest.
	report    Report
	latencies histogram
}

// send is the loop of session i. A step that has begun is always finished.
func (r *run) send(ctx context.Context, i int, session Session) {
	uncancelled := context.WithoutCancel(ctx)
	for n := i; ; n += r.Sessions {
		// At a fixed rate a step is timed from when it was due, so that a stall
		// counts against every step that it held up.
		due := time.Now()
		if r.Rate > 0 {
			due = r.start.Add(time.Duration(float64(n) / r.Rate * float64(time.Second)))
			if due.Before(r.measureFrom) && time.Now().After(r.measureFrom) {
				continue // what the warm-up has left undone is dropped
			}
			sleep(ctx, time.Until(due))
		}
		measured := !due.Before(r.measureFrom)
		if ctx.Err() != nil || measured && r.Steps > 0 && r.begun.Add(1) > r.Steps {
			return
		}
		decision, err := session(uncancelled)
		r.record(due, measured, decision, err)
		if err != nil {
			sleep(ctx, failurePause)
		}
	}
}

func (r *run) record(due time.Time, measured bool, decision acs.Decision, err error) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		r.report.Failed++
		if r.report.Failed == 1 {
			r.report.FirstFailure = err.Error()
		}
	case measured:
		r.report.Steps++
		r.report.Decisions[decision]++
		r.latencies.add(now.Sub(due))
	default:
		r.report.WarmupSteps++
	}
	if r.Progress != nil && measured {
		r.Progress(r.report.Steps)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

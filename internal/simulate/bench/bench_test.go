package bench_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/guardian/guardian/internal/simulate/bench"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// taking returns sessions whose step n, counted over all of them, takes so long.
func taking(took func(n int64) (time.Duration, error)) bench.Opener {
	var steps atomic.Int64
	return func(context.Context, *bench.Conn) (bench.Session, error) {
		return func(context.Context) (acs.Decision, error) {
			d, err := took(steps.Add(1) - 1)
			time.Sleep(d)
			return acs.Allow, err
		}, nil
	}
}

func run(t *testing.T, load bench.Load, open bench.Opener) *bench.Report {
	t.Helper()
	report, err := bench.Run(t.Context(), load, open)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestClosedLoopLeavesOutTheWarmup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := bench.Load{Sessions: 4, Warmup: time.Second, Duration: 1995 * time.Millisecond}
		r := run(t, load, taking(func(int64) (time.Duration, error) { return 10 * time.Millisecond, nil }))
		if r.WarmupSteps != 400 || r.Steps != 800 || r.PerSecond != 400 ||
			r.Latency.P50 != 10 || r.Decisions[acs.Allow] != 800 {
			t.Errorf("got %+v", r)
		}
	})
}

func TestAStallCountsAgainstEveryStepThatItHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := bench.Load{Sessions: 1, Rate: 100, Steps: 1000, Duration: time.Hour}
		r := run(t, load, taking(func(n int64) (time.Duration, error) {
			if n == 500 {
				return 2 * time.Second, nil
			}
			return time.Millisecond, nil
		}))
		// In a closed loop the stall would be one step in a thousand.
		if r.Steps != 1000 || r.PerSecond > 101 || r.PerSecond < 99 || r.Latency.P50 > 1.01 || r.Latency.P90 < 1000 {
			t.Errorf("got %+v", r)
		}
	})
}

func TestARateBeyondTheServerGivesItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := bench.Load{Sessions: 1, Rate: 5000, Warmup: time.Second, Duration: 10 * time.Second}
		r := run(t, load, taking(func(int64) (time.Duration, error) { return 10 * time.Millisecond, nil }))
		if r.PerSecond < 99 || r.PerSecond > 101 {
			t.Errorf("got %+v", r)
		}
	})
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, times := rand.New(rand.NewPCG(seed, 0)), make([]time.Duration, 1000)
			for i := range times {
				times[i] = time.Duration(random.Int64N(1 << random.IntN(36)))
			}
			load := bench.Load{Sessions: 1, Steps: 1000, Duration: 1000 * time.Hour}
			r := run(t, load, taking(func(n int64) (time.Duration, error) { return times[n], nil }))
			slices.Sort(times)
			l := r.Latency
			for rank, got := range map[int]float64{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
				if want := float64(times[rank-1]) / float64(time.Millisecond); got < want*0.9999 || got > want*1.0101 {
					t.Errorf("seed %d: step %d in order took %v ms, not %v", seed, rank, want, got)
				}
			}
		})
	}
}

func TestFailuresAreCountedEvenInTheWarmup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		load := bench.Load{Sessions: 1, Warmup: time.Second, Steps: 5, Duration: time.Hour}
		r := run(t, load, taking(func(n int64) (time.Duration, error) {
			return time.Millisecond, map[int64]error{0: errors.New("first"), 1: errors.New("second")}[n]
		}))
		if r.Failed != 2 || r.FirstFailure != "first" || r.Steps != 5 {
			t.Errorf("got %+v", r)
		}
	})
}

func TestEveryAnswerIsChecked(t *testing.T) {
	var last []byte
	for want, spoil := range map[string]func(*guardiantest.Guardian, []byte) []byte{
		"": func(g *guardiantest.Guardian, request []byte) []byte { return g.Raw(request) },
		"unverified answer": func(g *guardiantest.Guardian, request []byte) []byte {
			return bytes.Replace(g.Raw(request), []byte(`"allow"`), []byte(`"ask"`), 1)
		},
		"answers another request": func(*guardiantest.Guardian, []byte) []byte { return last },
		"not_recorded": func(g *guardiantest.Guardian, request []byte) []byte {
			_ = g.Store.Close()
			return g.Raw(request)
		},
		"EOF": func(*guardiantest.Guardian, []byte) []byte { panic(http.ErrAbortHandler) },
	} {
		g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
		var requests atomic.Int64
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, _ := io.ReadAll(r.Body)
			if requests.Add(1) == 3 {
				_, _ = w.Write(spoil(g, request))
				return
			}
			last = g.Raw(request)
			_, _ = w.Write(last)
		}))
		agent := bench.Agent{
			Client: acs.Client{URL: server.URL, Key: g.Key, Transport: server.Client().Transport},
			Step:   acs.Message{Method: acs.ToolCallRequest.Method(), Payload: acs.ToolCall("read", nil)},
		}
		r := run(t, bench.Load{Sessions: 1, Steps: 3, Duration: time.Minute}, agent.Open)
		server.Close()
		good := map[string]int64{"": 3, "not_recorded": 1}[want]
		if good == 0 {
			good = 2 // it goes on after a failure
		}
		if r.Steps != good || r.Failed != 3-good || !strings.Contains(r.FirstFailure, want) {
			t.Errorf("want %q, got %+v", want, r)
		}
	}
}

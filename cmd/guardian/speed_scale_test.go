//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/simulate/bench"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

// BenchmarkLongSession sets step 100,000 of a session against the first steps of
// another, and then has a new process answer it.
func BenchmarkLongSession(b *testing.B) {
	at, rules := onPostgres(b), workload("policy.yaml")
	s := newSubject(b, at, rules)
	long := s.agent
	long.SessionID = "long"
	press(b, bench.Load{Sessions: 1, Steps: 100_000, Duration: time.Hour}, contender{"filling", long.Open})

	defer func(usual time.Duration) { *roundTime = usual }(*roundTime)
	*roundTime = 300 * time.Millisecond // so that a new session stays new
	scores := race(b, 1, contender{"first steps", s.agent.Open}, contender{"after step 100,000", long.Open})
	fmt.Printf("late / early: p50 %.2f, mean %.2f\n", scores[1].p50/scores[0].p50, scores[0].rate/scores[1].rate)

	cold := func(name string) {
		s.kill()
		s = newSubject(b, at, rules)
		start := time.Now()
		if _, err := s.agent.Client.Resume(long.SessionID).Send(b.Context(), long.Step); err != nil {
			b.Fatal(err)
		}
		fmt.Printf("%s: %v\n", name, time.Since(start).Round(time.Millisecond))
	}
	before := s.stored(b)
	cold("in a new process")
	pgtest.Exec(b, at.URL, `DELETE FROM guardian.snapshots`)
	cold("the same with its snapshot deleted")
	if s.stored(b) != before+2 {
		b.Error("a step of the cold session was not decided in time")
	}
}

// BenchmarkManySessions reports the peak memory of a Guardian that has served
// 100,000 sessions, of a handshake and a step each.
func BenchmarkManySessions(b *testing.B) {
	s := newSubject(b, onPostgres(b), workload("policy.yaml"))
	press(b, bench.Load{Sessions: 64, Steps: 100_000, Duration: time.Hour}, contender{"filling", everyStepAnew(&s.agent)})
	race(b, 64, contender{"with 100,000 sessions", s.agent.Open})
	fmt.Printf("peak resident memory: %.0f MB\n", s.peakMB())
}

func everyStepAnew(a *bench.Agent) bench.Opener {
	return func(_ context.Context, line *bench.Conn) (bench.Session, error) {
		return func(ctx context.Context) (acs.Decision, error) {
			session, err := a.Open(ctx, line)
			if err != nil {
				return "", err
			}
			return session(ctx)
		}, nil
	}
}

// BenchmarkTenfold multiplies the payload, the rules and the table by ten, one at a time.
func BenchmarkTenfold(b *testing.B) {
	rules := workload("policy.yaml")
	usual := newSubject(b, onPostgres(b), rules)
	larger := func(times int) bench.Opener {
		agent := usual.agent
		agent.Step.Payload = padded(agent.Step.Payload.(acs.Value), times)
		return agent.Open
	}
	race(b, 64,
		contender{"the workload", usual.agent.Open},
		contender{"10 times the payload", larger(10)},
		contender{"100 times the payload", larger(100)},
		contender{"10 times the rules", newSubject(b, onPostgres(b), copies(b, rules, 10)).agent.Open})

	small, large := newSubject(b, onPostgres(b), rules), newSubject(b, onPostgres(b), rules)
	press(b, bench.Load{Sessions: 256, Steps: 100_000, Duration: time.Hour}, contender{"filling", small.agent.Open})
	press(b, bench.Load{Sessions: 256, Steps: 1_000_000, Duration: time.Hour}, contender{"filling", large.agent.Open})
	race(b, 64, contender{"from 100,000 records", small.agent.Open}, contender{"from 1,000,000 records", large.agent.Open})
}

// padded makes a call's payload so many times as long, by repeating its command.
func padded(payload acs.Value, times int) acs.Value {
	command := payload.Get("raw_command").Text()
	more := (times - 1) * len(payload.String()) / (2 * len(command))
	return payload.Rewrite(func(text string) string {
		if text == command {
			return text + strings.Repeat("; "+command, more)
		}
		return text
	})
}

// copies returns a folder that holds a policy so many times, under different ids.
func copies(b *testing.B, policy string, n int) string {
	text, err := os.ReadFile(policy)
	dir := b.TempDir()
	for i := 0; i < n && err == nil; i++ {
		name := fmt.Sprint("copy", i)
		err = os.WriteFile(filepath.Join(dir, name+".yaml"), regexp.MustCompile(`(?m)^policy: .*`).ReplaceAll(text, []byte("policy: "+name)), 0o600)
	}
	if err != nil {
		b.Fatal(err)
	}
	return dir
}

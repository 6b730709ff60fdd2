//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/simulate/bench"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

// These benchmarks give the figures of docs/performance.md. Each sets its own
// length, and prints a table.

var (
	workloadDir = flag.String("workload", "", "the `folder` of policy.yaml, policy.rego and request.json (default: shared/bench beside the repository, else testdata/bench)")
	rounds      = flag.Int("rounds", 7, "how often a benchmark measures each contender")
	roundTime   = flag.Duration("round", 3*time.Second, "how long one measurement takes")
)

// workload returns the path of a file of the workload.
func workload(name string) string {
	dir := *workloadDir
	if dir == "" {
		dir = "../../../shared/bench"
		if _, err := os.Stat(dir); err != nil {
			dir = "testdata/bench"
		}
	}
	path, _ := filepath.Abs(filepath.Join(dir, name))
	return path
}

// A subject is a Guardian with its default settings, and an agent that sends it the workload.
type subject struct {
	*process
	machine *machine
	at      store.Location
	agent   bench.Agent
}

// onPostgres returns a place on a server of its own, with that server's defaults.
func onPostgres(b *testing.B) store.Location {
	at := guardiantest.SQLite(b)
	at.URL = pgtest.NewServer(b).URL
	return at
}

func newSubject(b *testing.B, at store.Location, policy string) *subject {
	s := &subject{machine: newMachine(b, at), at: at}
	// The admin listener is on by default, and with it the metrics.
	s.process = s.machine.serve("--policy", policy, "--admin-listen", "127.0.0.1:0")
	step, err := (&connect.Step{File: workload("request.json")}).ReadFile()
	if err != nil {
		b.Fatal(err)
	}
	key, _ := acs.NewHMACKey(machineKeyID, []byte(machineSecret)) // both are valid
	s.agent = bench.Agent{Client: acs.Client{URL: s.url, Key: key, Metadata: step.Metadata}, Step: step, Expect: acs.Allow}
	return s
}

// stored counts the steps in a subject's Postgres.
func (s *subject) stored(b *testing.B) (steps int64) {
	conn, err := pgx.Connect(b.Context(), s.at.URL)
	if err == nil {
		defer conn.Close(b.Context())
		err = conn.QueryRow(b.Context(), `SELECT count(entry) FROM guardian.records`).Scan(&steps)
	}
	if err != nil {
		b.Fatal(err)
	}
	return steps
}

// A contender is something to measure.
type contender struct {
	name string
	open bench.Opener
}

// A score is the medians of a contender's runs.
type score struct {
	rate, p50, p99 float64
	answered       int64 // in all of them
}

// press runs a load in which no step may fail.
func press(b *testing.B, load bench.Load, c contender) *bench.Report {
	b.Helper()
	server.CollectLessOften()
	report, err := bench.Run(b.Context(), load, c.open)
	if err != nil {
		b.Fatalf("%s: %v", c.name, err)
	} else if report.Failed > 0 {
		b.Fatalf("%s: %d steps failed; the first: %s", c.name, report.Failed, report.FirstFailure)
	}
	return report
}

// race measures the contenders in turn, round after round, so that a change in
// the machine's speed meets them all. It prints their scores.
func race(b *testing.B, sessions int, contenders ...contender) []score {
	b.Helper()
	load := bench.Load{Sessions: sessions, Warmup: *roundTime / 5, Duration: *roundTime}
	runs := make([][]*bench.Report, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			runs[i] = append(runs[i], press(b, load, c))
		}
	}
	scores := make([]score, len(contenders))
	for i, c := range contenders {
		var rates, p50s, p99s []float64
		for _, r := range runs[i] {
			rates, p50s, p99s = append(rates, r.PerSecond), append(p50s, r.Latency.P50), append(p99s, r.Latency.P99)
			scores[i].answered += r.Steps + r.WarmupSteps
		}
		s := &scores[i]
		s.rate, s.p50, s.p99 = median(rates), median(p50s), median(p99s)
		fmt.Printf("%-24s %3d at once %6.0f/s (%.0f to %.0f)  p50 %6.2f ms  p99 %6.2f ms\n",
			c.name, sessions, s.rate, slices.Min(rates), slices.Max(rates), s.p50, s.p99)
	}
	return scores
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// BenchmarkSetups measures the workload with one thing changed at a time.
func BenchmarkSetups(b *testing.B) {
	rules := workload("policy.yaml")
	usual := newSubject(b, onPostgres(b), rules)

	quantum := usual.agent
	keys, err := acs.ParseKeySet([]byte(usual.machine.run("keys", "public")))
	if err != nil {
		b.Fatal(err)
	}
	quantum.Client.GuardianKeys = keys

	slow := onPostgres(b)
	pgtest.Exec(b, slow.URL, `ALTER ROLE guardian SET commit_delay = 2000; ALTER ROLE guardian SET commit_siblings = 0`)

	contenders := []contender{
		{"Postgres", usual.agent.Open},
		{"SQLite", newSubject(b, guardiantest.SQLite(b), rules).agent.Open},
		{"builtin:default", newSubject(b, onPostgres(b), "builtin:default").agent.Open},
		{"ML-DSA-65 answers", quantum.Open},
		{"2 ms commits", newSubject(b, slow, rules).agent.Open},
	}
	race(b, 1, contenders...)
	race(b, 64, contenders...)
}

// No benchmark runs in CI, so this keeps their workload from going stale.
func TestTheWorkloadIsAllowed(t *testing.T) {
	t.Parallel()
	dir, _ := filepath.Abs("testdata/bench")
	m := newMachine(t, guardiantest.SQLite(t))
	if out := m.run("policy", "eval", filepath.Join(dir, "policy.yaml"), "--file", filepath.Join(dir, "request.json")); !strings.Contains(out, "allow") {
		t.Error(out)
	}
}

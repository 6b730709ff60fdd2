//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/simulate/bench"
	"github.com/guardian/guardian/pkg/acs"
)

const opaVersion = "v1.22.4"

// BenchmarkAgainstOPA sets Guardian on Postgres against an OPA that has the same
// rules, checks no signature and stores nothing.
func BenchmarkAgainstOPA(b *testing.B) {
	g := newSubject(b, onPostgres(b), workload("policy.yaml"))
	opa := opaAgent(startOPA(b), &g.agent)
	var answered int64
	for _, sessions := range []int{1, 16, 64} {
		scores := race(b, sessions, contender{"Guardian", g.agent.Open}, contender{"OPA", opa})
		ours, theirs := scores[0], scores[1]
		fmt.Printf("%-24s %3d at once   rate %.2f  p50 %.2f  p99 %.2f\n\n", "Guardian / OPA", sessions, ours.rate/theirs.rate, ours.p50/theirs.p50, ours.p99/theirs.p99)
		answered += ours.answered
	}
	if stored := g.stored(b); stored != answered {
		b.Fatalf("Guardian answered %d steps, and stored %d", answered, stored)
	}
	fmt.Print(g.machine.run("audit", "verify"))
}

// startOPA returns the URL of its decision. It builds OPA the first time.
func startOPA(b *testing.B) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		b.Fatal(err)
	}
	program := filepath.Join(cache, "guardian-ci", "opa-"+opaVersion, "opa")
	if _, err := os.Stat(program); err != nil {
		fmt.Println("building", program)
		install := exec.Command("go", "install", "github.com/open-policy-agent/opa@"+opaVersion)
		install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(program))
		if out, err := install.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
	}

	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	address := free.Addr().String()
	free.Close()
	cmd := exec.CommandContext(b.Context(), program, "run", "--server", "--addr", address, "--skip-version-check", "--log-level", "error", workload("policy.rego"))
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			return "http://" + address + "/v1/data/acs/decision"
		} else if time.Now().After(deadline) {
			b.Fatalf("OPA did not start: %v", err)
		}
	}
}

// opaAgent sends OPA the requests that a Guardian would get, in the same way.
func opaAgent(url string, a *bench.Agent) bench.Opener {
	return func(_ context.Context, line *bench.Conn) (bench.Session, error) {
		client, session := &http.Client{Transport: line}, uuid.NewString()
		return func(ctx context.Context) (acs.Decision, error) {
			signed, err := a.Client.NewRequest(session, a.Step)
			if err != nil {
				return "", err
			}
			ctx, cancel := context.WithTimeout(ctx, guardian.Timeout)
			defer cancel()
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"input":`+signed.Envelope.String()+`}`))
			if err != nil {
				return "", err
			}
			req.Header.Set("Content-Type", "application/json")
			resp, err := client.Do(req)
			if err != nil {
				return "", err
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body) // a Line has read it already
			answer, _ := acs.Parse(body)
			if decision := acs.Decision(answer.Get("result", "decision").Text()); decision == a.Expect {
				return decision, nil
			}
			return "", fmt.Errorf("OPA answered %s", body)
		}, nil
	}
}

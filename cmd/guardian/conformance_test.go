//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

// Package conformance runs every case. These are the ones for which it matters
// that the Guardian is a process: real restarts, and a real approver.
func TestConformanceOfTheBinary(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		m.env = append(m.env, "PATH="+os.Getenv("PATH"), "GUARDIAN_POLICY=builtin:conformance")
		passes := func(n int, args ...string) {
			t.Helper()
			var report conformance.Report
			if err := json.Unmarshal([]byte(m.run(append([]string{"conformance", "--json", "--timeout", "1m"}, args...)...)), &report); err != nil || len(report.Results) != n {
				t.Fatalf("%v: %+v", err, report)
			}
			for _, result := range report.Results {
				if result.Status != conformance.Passed {
					t.Errorf("%+v", result)
				}
			}
		}

		p := m.serve("--admin-listen", "127.0.0.1:0")
		adminURL, _ := p.await("listening")["admin_url"].(string)
		m.env = append(m.env, "GUARDIAN_ADMIN_URL="+adminURL)
		m.signIn("ann", "approver")
		passes(1, "--url", p.url, "--only", "ask-granted", "--approve", `guardian approvals approve "$(sed 's/.*"approval":{[^}]*"id":"\([^"]*\)".*/\1/')"`)
		if err := p.stop(); err != nil {
			t.Fatal(err)
		}

		keys := filepath.Join(m.home, "keys.json")
		if err := os.WriteFile(keys, []byte(m.run("keys", "public")), 0o600); err != nil {
			t.Fatal(err)
		}
		m.env = append(m.env, "ACS_GUARDIAN_KEYS="+keys)
		passes(3, "--only", "restart|ml-dsa-answers", "--", "guardian", "serve", "--stdio")
	})
}

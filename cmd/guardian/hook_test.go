//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
)

func shellEvent(id int, command string) *strings.Reader {
	const event = `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/proj","tool_name":"Bash","tool_use_id":"%d","tool_input":{"command":%q}}`
	return strings.NewReader(fmt.Sprintf(event, id, command))
}

func TestHookNeedsOnlyURLAndKey(t *testing.T) {
	t.Parallel()
	m := newMachine(t, store.Location{Dir: t.TempDir()})
	// With no HOME, the flag keeps the hook's notes out of the real one.
	cmd := m.command("hook", "claude-code", "--data-dir", t.TempDir())
	cmd.Env = []string{"ACS_GUARDIAN_URL=" + m.serve().url, "ACS_HMAC_KEY_ID=" + machineKeyID, "ACS_HMAC_SECRET=" + machineSecret}
	cmd.Stdin = shellEvent(0, "rm -rf /")
	if out, err := cmd.Output(); err != nil || !bytes.Contains(out, []byte("destroy-outside-workspace")) {
		t.Errorf("got %s, %v", out, err)
	}
}

// BenchmarkHook times a hook's whole process, with the default policy and SQLite behind it.
func BenchmarkHook(b *testing.B) {
	program := filepath.Join(b.TempDir(), "guardian") // the test binary starts more slowly
	build := exec.Command("go", "build", "-o", program, ".")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	m := newMachine(b, store.Location{Dir: b.TempDir()})
	url := m.serve().url
	var times []time.Duration
	var cpu time.Duration
	for b.Loop() {
		cmd := exec.Command(program, "hook", "claude-code", "--url", url)
		cmd.Env, cmd.Stdin = m.env, shellEvent(len(times), "go test ./... | tail")
		start := time.Now()
		if out, err := cmd.Output(); err != nil || len(out) > 0 {
			b.Fatalf("got %s, %v", out, err)
		}
		times, cpu = append(times, time.Since(start)), cpu+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(cpu.Seconds()*1000/float64(len(times)), "cpu-ms")
}

//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

// TestMain puts this binary on PATH as guardian. Under that name it runs main.
func TestMain(m *testing.M) {
	testscript.Main(withCleanup{m}, map[string]func(){"guardian": main, "mcp-notes": notesServer})
}

type withCleanup struct{ *testing.M }

func (m withCleanup) Run() int {
	defer pgtest.Cleanup()
	return m.M.Run()
}

// TestScripts runs testdata/*.txtar, with HOME in the script's folder and these
// commands besides the usual ones:
//
//	exits CODE guardian ARG...   runs a program that must end with that code
//	serve [FLAG...]              starts a Guardian, and sets ACS_GUARDIAN_URL
//	stop-serving                 ends it in good order; its log becomes stderr
//	postgres                     sets GUARDIAN_DATABASE_URL to an empty database
func TestScripts(t *testing.T) {
	t.Parallel()
	type serving struct{ *process }
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			folder := local.Folder(filepath.Join(env.WorkDir, ".local", "state", "guardian"))
			env.Defer(func() { _, _ = folder.Stop(context.Background()) }) // It also ends with its folder.
			env.Values["t"], env.Values["serving"] = env.T(), new(serving)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec(args[1], args[2:]...); exitCode(err) != args[0] {
					ts.Fatalf("want exit code %s, got %v", args[0], err)
				}
			},
			"postgres": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("GUARDIAN_DATABASE_URL", pgtest.URL(ts.Value("t").(testing.TB)))
			},
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				m := &machine{t: ts.Value("t").(testing.TB), home: ts.MkAbs(".")}
				for _, name := range scriptVariables {
					m.env = append(m.env, name+"="+ts.Getenv(name))
				}
				p := m.serve(args...)
				ts.Defer(p.kill)
				ts.Value("serving").(*serving).process = p
				ts.Setenv("ACS_GUARDIAN_URL", p.url)
			},
			"stop-serving": func(ts *testscript.TestScript, _ bool, _ []string) {
				p := ts.Value("serving").(*serving)
				err := p.stop()
				_, _ = ts.Stderr().Write([]byte(p.log.String()))
				ts.Check(err)
			},
		},
	})
}

// scriptVariables are those that a script's serve is given.
var scriptVariables = []string{
	"HOME", "XDG_STATE_HOME", "GUARDIAN_CONFIG", "GUARDIAN_DATA_DIR", "GUARDIAN_DATABASE_URL", "GUARDIAN_POLICY",
	"ACS_HMAC_KEY_ID", "ACS_HMAC_SECRET", "ACS_HMAC_SECRET_FILE", "ACS_HMAC_SECRET_ENCODING",
}

func exitCode(err error) string {
	if err == nil {
		return "0"
	}
	return strings.TrimPrefix(err.Error(), "exit status ")
}

// The key that every machine has in its environment.
const machineKeyID, machineSecret = "k1", "a secret for tests, long enough to be taken"

// A machine is a home folder and an environment in which to run guardian.
type machine struct {
	t    testing.TB
	home string
	env  []string
}

// newMachine returns one whose commands use the store at a place.
func newMachine(t testing.TB, at store.Location) *machine {
	home := t.TempDir()
	return &machine{t: t, home: home, env: []string{
		"HOME=" + home, "GUARDIAN_DATA_DIR=" + at.Dir, "GUARDIAN_DATABASE_URL=" + at.URL,
		"ACS_HMAC_KEY_ID=" + machineKeyID, "ACS_HMAC_SECRET=" + machineSecret,
	}}
}

func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.Command("guardian", args...)
	cmd.Dir, cmd.Env = m.home, m.env
	return cmd
}

// run returns the standard output of a command that must succeed.
func (m *machine) run(args ...string) string {
	m.t.Helper()
	out, err := m.command(args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		m.t.Fatalf("guardian %q: %v\n%s%s", args, err, out, failure.Stderr)
	} else if err != nil {
		m.t.Fatal(err)
	}
	return string(out)
}

// A process is a running `guardian serve`.
type process struct {
	url string // of the ACS endpoint
	log logBuffer

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // of cmd, once it has exited
}

// serve starts a Guardian on a free port, and waits until it listens.
func (m *machine) serve(flags ...string) *process {
	m.t.Helper()
	p := m.launch(flags...)
	p.url, _ = p.await("listening")["url"].(string)
	return p
}

// launch is serve without the wait.
func (m *machine) launch(flags ...string) *process {
	m.t.Helper()
	p := &process{t: m.t, exited: make(chan struct{})}
	p.cmd = m.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "off"}, flags...)...)
	p.cmd.Stderr = &p.log
	if err := p.cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	m.t.Cleanup(p.kill)
	return p
}

// await returns the first line of the log that has this message.
func (p *process) await(message string) map[string]any {
	p.t.Helper()
	for over, deadline := false, time.After(time.Minute); ; {
		for line := range strings.Lines(p.log.String()) {
			var entry map[string]any
			if json.Unmarshal([]byte(line), &entry) == nil && entry["msg"] == message {
				return entry
			}
		}
		if over {
			p.t.Fatalf("serve did not log %q:\n%s", message, &p.log)
		}
		select {
		case <-p.exited:
			over = true
		case <-deadline:
			over = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// post sends one message.
func (p *process) post(message []byte) []byte {
	return guardiantest.Post(p.t, http.DefaultClient, p.url)(message)
}

// session returns a session, not yet open, under the machine's key.
func (p *process) session() *guardiantest.Session {
	key, _ := acs.NewHMACKey(machineKeyID, []byte(machineSecret)) // both are valid
	return guardiantest.NewSession(p.t, key, p.post)
}

func (p *process) stop() error { return p.end(syscall.SIGTERM) }
func (p *process) kill()       { _ = p.end(os.Kill) }

func (p *process) end(signal os.Signal) error {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended already
	<-p.exited
	return p.err
}

type logBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

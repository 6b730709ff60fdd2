//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/testkit/pgtest"
)

const strictPolicy = `policy: strict
default: allow
rules:
  - {id: no-shell, tools: [Bash], decision: deny, reason: The strict policy is in force.}
`

// A laptop is a machine whose hooks start the local Guardian.
type laptop struct {
	*machine
	folder local.Folder
	calls  atomic.Int64
}

func newLaptop(t *testing.T) *laptop {
	t.Parallel()
	home := t.TempDir()
	l := &laptop{machine: &machine{t: t, home: home, env: []string{"HOME=" + home}}}
	l.folder = stopLocalAtEnd(t, home)
	l.write("strict.yaml", strictPolicy)
	return l
}

// stopLocalAtEnd returns the default data folder of a home. No Guardian there outlives the test.
func stopLocalAtEnd(t testing.TB, home string) local.Folder {
	folder := local.Folder(filepath.Join(home, ".local", "state", "guardian"))
	t.Cleanup(func() {
		if _, err := folder.Stop(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return folder
}

func (l *laptop) write(name, text string) {
	path := filepath.Join(l.home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		l.t.Fatal(err)
	}
}

func (l *laptop) remove(name string) {
	if err := os.RemoveAll(filepath.Join(l.home, name)); err != nil {
		l.t.Fatal(err)
	}
}

// hook returns the hook of a program as install writes it, about to be asked about a harmless command.
func (l *laptop) hook(program string, env ...string) *exec.Cmd {
	cmd := exec.Command(program, "hook", "claude-code", "--data-dir", string(l.folder))
	cmd.Dir, cmd.Env = l.home, append(env, l.env...)
	cmd.Stdin = shellEvent(int(l.calls.Add(1)), "ls")
	return cmd
}

// want checks that a hook's answer has each text. With none, the call must go ahead.
func (l *laptop) want(hook *exec.Cmd, texts ...string) {
	l.t.Helper()
	out, err := hook.CombinedOutput()
	ok := err == nil && (len(out) == 0) == (texts == nil)
	for _, text := range texts {
		ok = ok && bytes.Contains(out, []byte(text))
	}
	if !ok {
		l.t.Errorf("the hook said %s (%v); want %q", out, err, texts)
	}
}

func (l *laptop) running() *local.Guardian {
	l.t.Helper()
	g := l.folder.Find()
	if g == nil {
		l.t.Fatal("no Guardian runs")
	}
	return g
}

// crash kills the local Guardian, and waits until it is gone.
func (l *laptop) crash() {
	if err := syscall.Kill(l.running().PID, syscall.SIGKILL); err != nil {
		l.t.Fatal(err)
	}
	for l.folder.Find() != nil {
		time.Sleep(time.Millisecond)
	}
}

func (l *laptop) starts() int {
	log, _ := os.ReadFile(l.folder.Log()) // Without a log there was no start.
	return bytes.Count(log, []byte(`"msg":"policy loaded"`))
}

func TestRacingHooksStartOneGuardian(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	for round := 1; round <= 2; round++ {
		var hooks sync.WaitGroup
		for range 8 {
			hooks.Go(func() { l.want(l.hook("guardian")) })
		}
		hooks.Wait()
		if l.starts() != round {
			t.Fatalf("%d starts after %d rounds", l.starts(), round)
		}
		if g := l.running(); strings.Contains(g.URL, ":8787/") || strings.HasSuffix(g.AdminURL, ":8788") {
			t.Errorf("it took a default port: %+v", g)
		}
		l.crash()
	}
}

func TestLocalGuardianIsDetached(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	extra, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer extra.Close()
	hook := l.hook("guardian")
	hook.ExtraFiles, hook.SysProcAttr = []*os.File{inherited}, &syscall.SysProcAttr{Setpgid: true}
	l.want(hook)
	_ = inherited.Close()
	_ = extra.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(extra); err != nil {
		t.Errorf("the server holds a pipe of the hook: %v", err)
	}
	if group, _ := syscall.Getpgid(l.running().PID); group == hook.Process.Pid {
		t.Error("the server is in the hook's process group")
	}
}

func TestLocalGuardianKeepsItsSettings(t *testing.T) {
	for name, given := range map[string]struct {
		flags    []string
		variable string
	}{
		"flag":     {flags: []string{"--policy", "strict.yaml"}},
		"variable": {variable: "GUARDIAN_POLICY=builtin:secrets,strict.yaml"},
		"folder":   {variable: "XDG_CONFIG_HOME=~/elsewhere"},
		"file":     {flags: []string{"--config", "settings.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			l.write("settings.yaml", "policy: [strict.yaml]\n")
			l.write("elsewhere/guardian/policy/strict.yaml", strictPolicy)
			l.run("install", "claude-code")
			env := strings.Fields(strings.Replace(given.variable, "~", l.home, 1))
			(&machine{t: t, home: l.home, env: append(env, l.env...)}).serve(given.flags...).kill()
			l.run("install", "codex")
			l.want(l.hook("guardian"), "The strict policy is in force")
		})
	}
}

func TestStrictPolicyNeverReturnsAsTheDefault(t *testing.T) {
	const saved = ".local/state/guardian/local/settings.json"
	for name, c := range map[string]struct {
		harm func(*laptop)
		want string
	}{
		"policy gone":      {func(l *laptop) { l.remove("strict.yaml") }, "strict.yaml"},
		"policy empty":     {func(l *laptop) { l.write("strict.yaml", "") }, "strict.yaml"},
		"policy damaged":   {func(l *laptop) { l.write("strict.yaml", "rules: [") }, "strict.yaml"},
		"file gone":        {func(l *laptop) { l.remove("settings.yaml") }, "settings.yaml"},
		"file cut short":   {func(l *laptop) { l.write("settings.yaml", "retain: none\n") }, "no longer name"},
		"saved ones cut":   {func(l *laptop) { l.write(saved, `{"flags": [`) }, "damaged"},
		"saved ones empty": {func(l *laptop) { l.write(saved, `{}`) }, "damaged"},
		"as in version 1":  {func(l *laptop) { l.remove(filepath.Dir(saved)) }, "version 1 saved none"},
		"only the store": {func(l *laptop) {
			l.remove(filepath.Dir(saved))
			l.remove(".local/state/guardian/digest.key")
		}, "are not saved"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			l.write("settings.yaml", "retain: none\npolicy: [strict.yaml]\n")
			l.serve("--config", "settings.yaml").kill()
			c.harm(l)
			l.run("install", "claude-code")
			l.want(l.hook("guardian"), `"deny"`, "cannot start", c.want, "guardian serve --data-dir")
			if status := l.run("status"); !strings.Contains(status, "PROBLEM") || l.folder.Find() != nil {
				t.Errorf("status says %s", status)
			}
		})
	}
}

func TestLocalGuardianIgnoresTheProject(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	l.write("guardian.yaml", "policy: [strict.yaml]\n")
	l.write("elsewhere/guardian/policy/strict.yaml", strictPolicy)
	var requests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer other.Close()
	address := other.Listener.Addr().String()
	l.want(l.hook("guardian",
		"GUARDIAN_POLICY=strict.yaml", "GUARDIAN_CONFIG=absent.yaml", "GUARDIAN_DATA_DIR=project",
		"GUARDIAN_DATABASE_URL=postgres://"+address, "GUARDIAN_LISTEN="+address, "GUARDIAN_OBSERVE=nonsense",
		"XDG_STATE_HOME="+l.home+"/project", "XDG_CONFIG_HOME="+l.home+"/elsewhere",
		"OTEL_EXPORTER_OTLP_ENDPOINT="+other.URL,
		"ACS_HMAC_KEY_ID="+machineKeyID, "ACS_HMAC_SECRET="+machineSecret))
	l.run("stop") // This would flush any spans.
	if _, err := os.Stat(l.home + "/project"); err == nil || requests.Load() > 0 {
		t.Errorf("the project's folder: %v; its server got %d requests", err, requests.Load())
	}
}

func TestStrangerOnADeadGuardiansPort(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	stranger := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the stranger got %s %s", r.Method, r.URL)
	}))
	address := stranger.Listener.Addr().String()
	_ = stranger.Listener.Close()
	l.env = append(l.env, "GUARDIAN_LISTEN="+address, "GUARDIAN_ADMIN_LISTEN="+address, "GUARDIAN_TOKEN=t")
	l.serve("--listen", address).kill()
	var err error
	stranger.Listener, err = net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	stranger.Start()
	defer stranger.Close()

	for _, verb := range []string{"send --tool Bash", "bench --tool Bash", "approvals list"} {
		out, _ := l.command(strings.Fields(verb)...).CombinedOutput()
		if !bytes.Contains(out, []byte("none serves this data folder")) {
			t.Errorf("%s said %s", verb, out)
		}
	}
	l.want(l.hook("guardian"))
	l.run("send", "--tool", "Bash", "--arg", "command=ls")
}

func TestSecretsAreNotSaved(t *testing.T) {
	l := newLaptop(t)
	const webhook = "http://127.0.0.1:0/services/T0/B0/x7Kq2mVd9RtLw4Zp8NcY"
	key := []string{"ACS_HMAC_KEY_ID=" + machineKeyID, "ACS_HMAC_SECRET=" + machineSecret}
	(&machine{t: t, home: l.home, env: append(key, l.env...)}).serve("--webhook-url", webhook).kill()
	l.want(l.hook("guardian", key...), `"deny"`, "GUARDIAN_WEBHOOK_URL")
	l.want(l.hook("guardian", "GUARDIAN_WEBHOOK_URL="+webhook+"2"), `"deny"`, "GUARDIAN_WEBHOOK_URL")
	l.want(l.hook("guardian", append(key, "GUARDIAN_WEBHOOK_URL="+webhook)...))
	if id := l.running().KeyID; id != machineKeyID {
		t.Errorf("it has the key %q", id)
	}
	l.run("stop")
	keyless := l.hook("guardian", "GUARDIAN_WEBHOOK_URL="+webhook)
	keyless.Args[2] = "codex" // The earlier session belongs to the other key.
	l.want(keyless)
	l.run("stop")
	err := filepath.WalkDir(string(l.folder), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // A folder has none.
		if bytes.Contains(data, []byte(filepath.Base(webhook))) || bytes.Contains(data, []byte(machineSecret)) {
			t.Errorf("%s holds a secret", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocalGuardianOnPostgres(t *testing.T) {
	l := newLaptop(t)
	database := "GUARDIAN_DATABASE_URL=" + pgtest.URL(t)
	(&machine{t: t, home: l.home, env: append(l.env, database)}).serve().kill()
	l.env = append(l.env, database) // It counts only if it holds a password.
	l.want(l.hook("guardian"))
	var status localStatus
	err := json.Unmarshal([]byte(l.run("status", "--json")), &status)
	if err != nil || !strings.HasPrefix(status.Store, "postgres") || status.StoreBytes == 0 {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestUpgradeLosesNoStep(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	installed, _ := exec.LookPath("guardian") // Reading it fails if it is missing.
	data, err := os.ReadFile(installed)
	if err != nil {
		t.Fatal(err)
	}
	// Another process copies it, because a file that this one has open for writing cannot be run.
	copyTo := func(path string) {
		cmd := exec.Command("sh", "-c", `cat >"$0.new" && chmod 700 "$0.new" && mv "$0.new" "$0"`, path)
		cmd.Stdin = bytes.NewReader(data)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	upgraded := filepath.Join(t.TempDir(), "guardian")
	copyTo(upgraded)
	l.want(l.hook("guardian"))

	// Two programs take turns while the later one replaces the server.
	var hooks sync.WaitGroup
	for _, program := range []string{"guardian", "guardian", upgraded} {
		hooks.Go(func() {
			for range 8 {
				l.want(l.hook(program))
			}
		})
	}
	hooks.Wait()
	if l.starts() != 2 {
		t.Errorf("%d starts with two programs, want 2", l.starts())
	}

	copyTo(upgraded)
	l.want(l.hook(upgraded))
	if l.starts() != 3 {
		t.Errorf("%d starts after the file was replaced, want 3", l.starts())
	}
	l.run("audit", "verify")
}

func TestServeTakesOverFromALocalGuardian(t *testing.T) {
	l := newLaptop(t)
	l.run("install", "claude-code")
	l.want(l.hook("guardian"))
	automatic := l.running()
	if err := l.command("serve", "--policy", "absent.yaml").Run(); err == nil || *l.running() != *automatic {
		t.Fatal("a serve that could not start has disturbed the local Guardian")
	}

	sameAddress := strings.TrimSuffix(strings.TrimPrefix(automatic.URL, "http://"), "/acs")
	first := l.serve("--policy", "strict.yaml", "--listen", sameAddress)
	first.await("taking over from the Guardian that a hook started")
	l.want(l.hook("guardian"), "The strict policy is in force")
	if out, err := l.command("stop").CombinedOutput(); err == nil || l.running().PID != first.cmd.Process.Pid {
		t.Errorf("stop said %s", out)
	}

	// A replica waits for its turn.
	replica := l.serve("--policy", "strict.yaml")
	replica.await("another Guardian serves this data folder, and hooks use that one")
	first.kill()
	for g := l.folder.Find(); g == nil || g.PID != replica.cmd.Process.Pid; g = l.folder.Find() {
		l.want(l.hook("guardian"), "The strict policy is in force")
		if t.Failed() {
			return
		}
	}
}

func TestAPolicyThatOnlyAHookStartedDoesNotComeBackAsTheDefault(t *testing.T) {
	l := newLaptop(t)
	l.write("settings.yaml", "retain: none\n")
	l.run("install", "claude-code", "--config", "settings.yaml")
	l.write("strict.yaml", "policy: strict\ndefault: deny\n")
	l.write("settings.yaml", "policy: [strict.yaml]\n")
	l.want(l.hook("guardian"), `"deny"`)
	l.crash()
	l.write("settings.yaml", "retain: none\n")
	l.want(l.hook("guardian"), `"deny"`, "no longer name")
}

//go:build unix

package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestWirecheck(t *testing.T) {
	script := acstest.Shared(t, "tools", "wirecheck.py")
	pythons := []string{"python3", "/usr/bin/python3"}
	usable := slices.IndexFunc(pythons, func(python string) bool {
		return exec.Command(python, "-c", "import jsonschema, referencing").Run() == nil
	})
	if usable < 0 {
		t.Skip("needs python3 with the modules jsonschema and referencing")
	}
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		p := m.serve("--policy", "builtin:conformance", "--profiles", "acs-core")
		check := exec.Command(pythons[usable], "-B", script, p.url)
		check.Env = append(os.Environ(), "no_proxy=127.0.0.1", "ACS_HMAC_KEY_ID="+machineKeyID, "ACS_HMAC_SECRET="+machineSecret)
		out, err := check.CombinedOutput()
		if err != nil || !strings.HasSuffix(string(out), " passed, 0 failed\n") || out[0] == '0' {
			t.Errorf("%v\n%s", err, out)
		}
		t.Log(strings.TrimSpace(string(out)), "; ", m.run("audit", "verify"))
	})
}

func TestTwoProcessesKeepOneChain(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	m := newMachine(t, at)
	replicas := []*process{m.launch(), m.launch()} // both find an empty database
	for _, p := range replicas {
		p.url, _ = p.await("listening")["url"].(string)
	}

	s := replicas[0].session().Open()
	answered := make([]string, 200)
	var steps sync.WaitGroup
	for i := range answered {
		steps.Go(func() { answered[i] = s.Via(replicas[i%2].post).Call("Read", "{}").Want(acs.Allow).ChainHash })
	}
	steps.Wait()

	slices.Sort(answered)
	stored := storetest.Column(t, storetest.SQL(t, at), `SELECT chain_hash FROM decisions`)
	if slices.Sort(stored); !slices.Equal(answered, stored) {
		t.Errorf("the 200 answers are not the %d stored steps", len(stored))
	}
	if out := m.run("audit", "verify"); !strings.Contains(out, "201 records in 1 session") {
		t.Error(out)
	}
}

func TestShutdownAnswersWhatHasBegun(t *testing.T) {
	t.Parallel()
	p := newMachine(t, store.Location{Dir: t.TempDir()}).serve()
	s := p.session().Open()
	envelope := s.CallEnvelope("Read", "{}")

	// The server asks for the body once it has begun, and gets it only when it
	// has stopped listening.
	body, rest := io.Pipe()
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() {
		go func() {
			_ = p.cmd.Process.Signal(syscall.SIGTERM)
			awaitClosed(t.Context(), strings.Split(p.url, "/")[2])
			_, err := rest.Write(envelope.Bytes())
			rest.CloseWithError(err)
		}()
	}})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.url, body)
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	s.Read(envelope, answer).Want(acs.Allow)
	if <-p.exited; p.err != nil || strings.Contains(p.log.String(), machineSecret) {
		t.Errorf("%v\n%s", p.err, &p.log)
	}
}

func awaitClosed(ctx context.Context, address string) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		_ = conn.Close()
	}
}

func TestServeOverHTTPS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, store.Location{Dir: t.TempDir()})
	for name, block := range map[string]*pem.Block{"c.pem": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}, "k.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		if err := os.WriteFile(filepath.Join(m.home, name), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p := m.serve("--tls-cert", "c.pem", "--tls-key", "k.pem")
	s := p.session().Via(guardiantest.Post(t, lender.Client(), p.url))
	if got := s.Hello().Hello.Transport; got != "https" {
		t.Errorf("the transport is %q", got)
	}
	s.Call("Read", "{}").Want(acs.Allow)

	for _, verb := range [][]string{{"ready"}, {"send", "--tool", "read"}} {
		out, _ := m.command(append(verb, "--url", strings.Replace(p.url, "https", "http", 1))...).CombinedOutput()
		if !strings.Contains(string(out), "serves TLS") {
			t.Errorf("%s over plain HTTP says: %s", verb[0], out)
		}
	}
	m.env = append(m.env, "GUARDIAN_TLS_CERT=c.pem", "GUARDIAN_TLS_KEY=k.pem", "GUARDIAN_LISTEN="+strings.Split(p.url, "/")[2])
	m.run("ready")
	m.run("send", "--tool", "Read")
}

func TestReadyFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	database := pgtest.NewServer(t)
	m := newMachine(t, store.Location{Dir: t.TempDir(), URL: database.URL})
	p := m.serve()
	s := p.session().Open()
	m.run("ready", "--url", p.url)

	database.Stop()
	s.Call("Read", "{}").Want(acs.Deny, "not_recorded")
	if out, err := m.command("ready", "--url", p.url).CombinedOutput(); exitCode(err) != "1" || !strings.Contains(string(out), "503") {
		t.Errorf("%v: %s", err, out)
	}
	database.Start(t)
	m.run("ready", "--url", p.url)
	s.Call("Read", "{}").Want(acs.Allow)
	if log := p.log.String(); strings.Contains(log, strings.Split(database.URL, "@")[0][len("postgres://guardian:"):]) {
		t.Errorf("the password is in the log:\n%s", log)
	}
}

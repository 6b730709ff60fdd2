package transport_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const maxBytes = 256 << 10

func newGuardian(t testing.TB) *guardiantest.Guardian {
	return guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) {
		c.MaxBytes = maxBytes
	})
}

// A server is a Guardian behind an Endpoint.
type server struct {
	*guardiantest.Guardian
	address, url string
	client       *http.Client
	tls          *tls.Config  // for a client; nil over HTTP
	stop         func() error // returns when the Endpoint has
}

type setup struct {
	secure      bool
	connections int
	inspect     func(*policy.Input)
}

func start(t *testing.T, with setup) *server {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	s := &server{address: listener.Addr().String(), url: "http://" + listener.Addr().String()}
	s.Guardian = guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) {
		c.MaxBytes, c.Inspect = maxBytes, with.inspect
	})
	endpoint := transport.Endpoint{
		Listener: transport.Limit(listener, cmp.Or(with.connections, 100), func() {}),
		Log:      slog.New(slog.DiscardHandler),
	}
	if with.secure {
		lender := httptest.NewTLSServer(nil) // of its certificate
		lender.Close()
		endpoint.Certificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &lender.TLS.Certificates[0], nil
		}
		s.url, s.tls = "https://"+s.address, lender.Client().Transport.(*http.Transport).TLSClientConfig
	}
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: s.tls}}

	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- endpoint.Serve(ctx, transport.Routes(s.Guardian.Guardian)) }()
	s.stop = sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() {
		if s.client.CloseIdleConnections(); s.stop() != nil {
			t.Error(s.stop())
		}
	})
	return s
}

func do(t *testing.T, server *server, method, path string, body io.Reader) (status int, answer []byte) {
	t.Helper()
	request, err := http.NewRequest(method, server.url+path, body)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, answer
}

func TestStepsTravelOverEachScheme(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http", "https"} {
		server := start(t, setup{secure: scheme == "https"})
		for _, path := range []string{"/", "/acs", "/acs/"} {
			s := server.Session().Via(guardiantest.Post(t, server.client, server.url+path))
			if got := s.Hello().Hello.Transport; got != scheme {
				t.Errorf("over %s, the transport is %q", scheme, got)
			}
			s.Call("forbidden", `{"text": "`+strings.Repeat("x ", maxBytes/4)+`"}`).Want(acs.Deny, "forbidden")
		}
	}
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	server := start(t, setup{})
	want := func(method, path string, want int) {
		t.Helper()
		if status, _ := do(t, server, method, path, strings.NewReader("not JSON")); status != want {
			t.Errorf("%s %s: got %d, want %d", method, path, status, want)
		}
	}
	want("POST", "/acs", 200)
	want("GET", "/acs", 405)
	want("POST", "/other", 404)
	want("GET", "/readyz", 200)
	if err := server.Store.Close(); err != nil {
		t.Fatal(err)
	}
	want("GET", "/readyz", 503)
	want("GET", "/healthz", 200)
}

func TestAProbeThatHangsUpCutsNoStatement(t *testing.T) {
	t.Parallel()
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	w := httptest.NewRecorder()
	probe := httptest.NewRequestWithContext(gone, http.MethodGet, "/readyz", nil)
	transport.Routes(newGuardian(t).Guardian).ServeHTTP(w, probe)
	if w.Code != http.StatusOK {
		t.Errorf("got HTTP %d", w.Code)
	}
}

func TestSizeLimitIsExact(t *testing.T) {
	t.Parallel()
	server := start(t, setup{})
	s := server.Open()
	// Memory that was not given back would be missed before the rounds end.
	for round := range 10 {
		for _, size := range []int{64 << 10, maxBytes, maxBytes + 1, 8 * maxBytes} {
			envelope := s.CallEnvelope("read", "{}")
			padding := bytes.Repeat([]byte(" "), size-len(envelope.Bytes()))
			var body io.Reader = bytes.NewReader(append(envelope.Bytes(), padding...))
			if round > 0 {
				body = io.MultiReader(body) // of unknown length, so it is sent in chunks
			}
			status, answer := do(t, server, "POST", "/acs", body)
			acstest.CheckAnswer(t, answer)
			if a := s.Read(envelope, answer); size <= maxBytes {
				a.Want(acs.Allow)
			} else if a.WantRefusal(acs.CodeInvalidRequest, "too_large"); status != http.StatusRequestEntityTooLarge {
				t.Errorf("%d bytes: HTTP %d", size, status)
			}
		}
	}
}

// stall sends the start of a request and no more.
func stall(t *testing.T, server *server, start string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", server.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // only a broken server makes it matter
	if _, err := io.WriteString(conn, "POST /acs HTTP/1.1\r\nHost: guardian\r\n"+start); err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantRefusalOn(t *testing.T, s *guardiantest.Session, conn net.Conn, reason string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	acstest.CheckAnswer(t, answer)
	s.Read(acs.Value{}, answer).WantRefusal(acs.CodeInvalidRequest, reason)
}

func TestSlowClientsAreCutOffAndDelayNoSmallStep(t *testing.T) {
	t.Parallel()
	server := start(t, setup{})
	inHeader := stall(t, server, "Content-Le")
	huge := stall(t, server, "Content-Length: 99999999999\r\n\r\n")
	slow := []net.Conn{stall(t, server, "Content-Length: 100\r\n\r\n{")}
	for range 12 {
		begun := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", maxBytes, strings.Repeat(" ", 65<<10))
		slow = append(slow, stall(t, server, begun))
	}

	s := server.Session().Via(guardiantest.Post(t, server.client, server.url))
	s.Open().Call("read", "{}").Want(acs.Allow)
	wantRefusalOn(t, s, huge, "too_large")
	for _, conn := range slow {
		wantRefusalOn(t, s, conn, "body_incomplete")
	}
	if _, err := io.ReadAll(inHeader); err != nil {
		t.Errorf("the server did not hang up: %v", err)
	}
	s.Call("read", `{"text": "`+strings.Repeat("x ", maxBytes/4)+`"}`).Want(acs.Allow)
}

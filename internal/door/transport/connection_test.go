package transport_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// A rawConn is a connection on which a test writes HTTP itself.
type rawConn struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

func (s *server) dial(t *testing.T) *rawConn {
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		t.Fatal(err)
	}
	if s.tls != nil {
		config := s.tls.Clone()
		config.ServerName = "127.0.0.1"
		conn = tls.Client(conn, config)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // only a broken server makes it matter
	return &rawConn{conn, t, bufio.NewReader(conn)}
}

func posted(envelope acs.Value, headers string) string {
	return fmt.Sprintf("POST /acs HTTP/1.1\r\nHost: guardian\r\n%sContent-Length: %d\r\n\r\n%s",
		headers, len(envelope.String()), envelope)
}

func (l *rawConn) send(text string) *rawConn {
	_, _ = io.WriteString(l, text) // a failure shows in the next read
	return l
}

func (l *rawConn) read(status int) (body []byte, last bool) {
	l.t.Helper()
	response, err := http.ReadResponse(l.answers, nil)
	if err != nil {
		l.t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != status {
		l.t.Fatalf("got HTTP %d and %v, want %d: %s", response.StatusCode, err, status, body)
	}
	if status == http.StatusOK && response.Header.Get("Content-Type") != "application/json" {
		l.t.Errorf("the headers are %v", response.Header)
	}
	return body, response.Close
}

func (l *rawConn) answer(s *guardiantest.Session, request acs.Value) *guardiantest.Answer {
	l.t.Helper()
	body, _ := l.read(http.StatusOK)
	return s.Read(request, body)
}

func (l *rawConn) wantClosed() {
	l.t.Helper()
	if rest, err := io.ReadAll(l.answers); len(rest) > 0 || err != nil && strings.Contains(err.Error(), "timeout") {
		l.t.Errorf("got %q and %v, want the end", rest, err)
	}
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		server := start(t, setup{secure: secure})
		s := server.Open()
		first, second := s.CallEnvelope("read", "{}"), s.CallEnvelope("forbidden", "{}")
		third := s.CallEnvelope("read", "{}")
		hello := s.Envelope(acs.MethodHello, guardiantest.Offer())
		l := server.dial(t).send(posted(first, "") + posted(second, "") +
			"GET /healthz HTTP/1.1\r\nHost: guardian\r\n\r\n" +
			posted(third, "") + posted(hello, ""))
		l.answer(s, first).Want(acs.Allow)
		l.answer(s, second).Want(acs.Deny, "forbidden")
		l.read(http.StatusOK)
		l.answer(s, third).Want(acs.Allow)
		if got := l.answer(s, hello).Hello.Transport; (got == "https") != secure {
			t.Errorf("the transport is %q", got)
		}
	}
}

func TestHeadersThatAreHeededOrRefused(t *testing.T) {
	t.Parallel()
	server := start(t, setup{})
	s := server.Session()
	hello := s.Envelope(acs.MethodHello, guardiantest.Offer())
	proxied := server.dial(t).send(posted(hello, "x-forwarded-proto:https \r\n"))
	if got := proxied.answer(s, hello).Hello.Transport; got != "https" {
		t.Errorf("behind a proxy, the transport is %q", got)
	}
	for headers, status := range map[string]int{
		"Connection: close\r\n":       http.StatusOK,
		"Content-Length: 1\r\n":       http.StatusBadRequest,
		"Host: other\r\n":             http.StatusBadRequest,
		"Transfer-Encoding : x\r\n":   http.StatusBadRequest,
		"Transfer-Encoding: gzip\r\n": http.StatusNotImplemented,
		"Expect: wonders\r\n":         http.StatusExpectationFailed,

		strings.Repeat("A: b\r\n", 100): http.StatusRequestHeaderFieldsTooLarge,
	} {
		l := server.dial(t).send(posted(s.CallEnvelope("read", "{}"), headers))
		l.read(status)
		l.wantClosed()
	}
}

func TestABodyThatIsCutShortIsNoRequest(t *testing.T) {
	t.Parallel()
	server := start(t, setup{})
	s := server.Open()
	// What did arrive is a whole envelope.
	call := s.CallEnvelope("read", "{}").String()
	l := server.dial(t).send(fmt.Sprintf("POST /acs HTTP/1.1\r\nHost: guardian\r\nContent-Length: %d\r\n\r\n%s",
		len(call)+1, call))
	if err := l.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	l.answer(s, acs.Value{}).WantRefusal(acs.CodeInvalidRequest, "body_incomplete")
	l.wantClosed()
}

func TestPlainHTTPToASecureEndpointIsToldSo(t *testing.T) {
	t.Parallel()
	plain := *start(t, setup{secure: true})
	plain.tls = nil
	body, _ := plain.dial(t).send(posted(acs.Quote("step"), "")).read(http.StatusBadRequest)
	if !strings.Contains(string(body), "HTTPS") {
		t.Errorf("got %q", body)
	}
}

func TestStoppingClosesIdleConnectionsAndAnswersTheOthers(t *testing.T) {
	t.Parallel()
	entered, leave := make(chan struct{}), make(chan struct{})
	inspect := func(in *policy.Input) {
		if in.Step.Tool.Name == "slow" {
			close(entered)
			<-leave
		}
	}
	server := start(t, setup{inspect: inspect})
	s := server.Open()
	quick, slow := s.CallEnvelope("read", "{}"), s.CallEnvelope("slow", "{}")
	silent := server.dial(t)
	idle := server.dial(t).send(posted(quick, ""))
	idle.answer(s, quick).Want(acs.Allow)
	busy := server.dial(t).send(posted(slow, ""))
	<-entered

	stopped := make(chan error, 1)
	go func() { stopped <- server.stop() }()
	silent.wantClosed()
	idle.wantClosed()
	if len(stopped) > 0 {
		t.Error("it stopped with an answer owed")
	}
	close(leave)
	busy.answer(s, slow).Want(acs.Allow)
	busy.wantClosed()
}

func TestStepsKeepToTheLimitOnConnections(t *testing.T) {
	t.Parallel()
	server := start(t, setup{connections: 1})
	s := server.Open()
	step := func(l *rawConn) (last bool) {
		_, last = l.send(posted(s.CallEnvelope("read", "{}"), "")).read(http.StatusOK)
		return last
	}
	idle := server.dial(t)
	step(idle)
	busy := server.dial(t)
	step(busy)
	idle.wantClosed()

	call := s.CallEnvelope("read", "{}")
	newcomer := server.dial(t).send(posted(call, ""))
	// It ends when it is told to close, or if the machine stalls it for long enough.
	for {
		response, err := http.ReadResponse(busy.send(posted(acs.Quote("no step"), "")).answers, nil)
		if err != nil || response.Body.Close() != nil || response.Close {
			break
		}
	}
	newcomer.answer(s, call).Want(acs.Allow)
}

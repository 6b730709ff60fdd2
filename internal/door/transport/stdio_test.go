package transport_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func frame(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }

// converse returns the answers to all of in, which must be perfectly framed.
func converse(t *testing.T, g *guardiantest.Guardian, in io.Reader) (answers [][]byte, err error) {
	t.Helper()
	var out bytes.Buffer
	err = transport.Stdio(t.Context(), g.Guardian, in, &out)
	for rest := out.String(); rest != ""; {
		var size int
		_, _ = fmt.Sscanf(rest, "Content-Length: %d", &size)
		_, body, _ := strings.Cut(rest, "\r\n\r\n")
		body = body[:min(size, len(body))]
		var framed bool
		if rest, framed = strings.CutPrefix(rest, frame(body)); !framed {
			t.Fatalf("bad framing: %q", rest)
		}
		acstest.CheckAnswer(t, []byte(body))
		answers = append(answers, []byte(body))
	}
	return answers, err
}

func TestStdioAnswersInOrderAndOutlivesBadMessages(t *testing.T) {
	t.Parallel()
	g := newGuardian(t)
	s := g.Session()
	hello := s.Envelope(acs.MethodHello, guardiantest.Offer())
	call, last := s.CallEnvelope("read", `{"text": "é\n"}`), s.CallEnvelope("forbidden", "{}")
	in := frame(hello.String()) + frame("{") + frame(strings.Repeat(" ", maxBytes+1)) +
		frame("["+call.String()+"]") + frame(last.String())
	answers, err := converse(t, g, iotest.OneByteReader(strings.NewReader(in)))
	if err != nil || len(answers) != 5 {
		t.Fatalf("got %s, %v", answers, err)
	}
	if got := s.Read(hello, answers[0]).Hello.Transport; got != "stdio" {
		t.Errorf("the transport is %q", got)
	}
	s.Read(acs.Value{}, answers[1]).WantRefusal(acs.CodeParseError, "")
	s.Read(acs.Value{}, answers[2]).WantRefusal(acs.CodeInvalidRequest, "too_large")
	s.Read(call, answers[3][1:len(answers[3])-1]).Want(acs.Allow)
	s.Read(last, answers[4]).Want(acs.Deny)
}

func TestStdioKeepsToAKeysRate(t *testing.T) {
	t.Parallel()
	now := time.Now()
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) {
		c.MaxKeyRate, c.Now = 10, func() time.Time { return now }
	})
	s := g.Open()
	var calls []acs.Value
	var in string
	for range 10 {
		calls = append(calls, s.CallEnvelope("read", "{}"))
		in += frame(calls[len(calls)-1].String())
	}
	answers, err := converse(t, g, strings.NewReader(in))
	if err != nil || len(answers) != 10 {
		t.Fatalf("got %s, %v", answers, err)
	}
	s.Read(calls[8], answers[8]).Want(acs.Allow)
	s.Read(calls[9], answers[9]).Want(acs.Deny, "not_recorded", "overloaded")
}

// framings gives the reason in each answer to some input.
var framings = map[string]string{
	"":                                 "",
	"\r\n":                             "",
	frame(""):                          "invalid_json",
	frame("{}") + "\n" + frame("[]"):   "envelope_invalid batch_size",
	"content-length:2\n\n{}":           "envelope_invalid",
	"Content-Type: x\r\n" + frame("7"): "envelope_invalid",
	"\uFEFF" + frame("{}"):             "envelope_invalid", // as PowerShell pipes it

	`{"jsonrpc": "2.0"}` + "\n":                   "bad_framing",
	"Content-Type: x\r\n\r\n{}":                   "bad_framing",
	"Content-Length: -1\r\n\r\n":                  "bad_framing",
	"Content-Length: two\r\n\r\n{}":               "bad_framing",
	"Content-Length: 9\r\n\r\n{}":                 "bad_framing",
	"Content-Length: 9\r\n" + frame("{}"):         "bad_framing",
	strings.Repeat("A: b\r\n", 40) + frame("{}"):  "bad_framing",
	strings.Repeat("A", 5000) + ":" + frame("{}"): "bad_framing",
}

func TestStdioFraming(t *testing.T) {
	t.Parallel()
	g := newGuardian(t)
	for in, want := range framings {
		answers, err := converse(t, g, strings.NewReader(in))
		var got []string
		for _, answer := range answers {
			got = append(got, g.Session().Read(acs.Value{}, answer).Refusal.Data.Reason)
		}
		if !slices.Equal(got, strings.Fields(want)) || (err != nil) != (want == "bad_framing") {
			t.Errorf("%.60q: got %v, %v; want %s", in, got, err, want)
		}
	}
}

// Any input ends, with answers that are well framed, valid and never signed.
func FuzzStdio(f *testing.F) {
	for in := range framings {
		f.Add(in)
	}
	g := newGuardian(f)
	f.Fuzz(func(t *testing.T, in string) {
		answers, err := converse(t, g, strings.NewReader(in))
		if err != nil && len(answers) == 0 {
			t.Errorf("it failed without a word to the client: %v", err)
		}
		if bytes.Contains(bytes.Join(answers, nil), []byte(`"signature":{`)) {
			t.Errorf("it signed %s", answers)
		}
	})
}

// endless repeats a text.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestStdioStopsThoughInputGoesOn(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	g, answers := newGuardian(t), 0
	out := writerFunc(func(p []byte) (int, error) {
		if stop(); answers > 100 {
			return 0, io.ErrShortWrite
		}
		answers++
		g.Session().Open() // time for more to be read
		return len(p), nil
	})
	if err := transport.Stdio(ctx, g.Guardian, endless(frame("{}")), out); err != nil {
		t.Errorf("%d answers after it was told to stop: %v", answers, err)
	}
}

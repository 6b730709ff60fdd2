package acs_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// A script is a stand-in Guardian that gives the steps its replies in turn, and then
// allows them. It evaluates tool calls, turnEnd and sessionEnd.
type script struct {
	mu       sync.Mutex
	replies  []reply
	requests []string // the last word of each method
	ids      []string // the request_id of each step
}

func (s *script) reply(w http.ResponseWriter, req *acs.Request) {
	s.mu.Lock()
	next := edited("/result/methods_evaluated", `["steps/toolCallRequest","steps/turnEnd","steps/sessionEnd"]`)
	_, name, _ := strings.Cut(req.Method, "/")
	s.requests = append(s.requests, strings.Replace(name, "toolCallRequest", "call", 1))
	if req.Method != acs.MethodHello {
		s.ids, next = append(s.ids, req.RequestID), edited()
		if len(s.replies) > 0 {
			next, s.replies = s.replies[0], s.replies[1:]
		}
	}
	s.mu.Unlock()
	next(w, req)
}

func (s *script) want(t *testing.T, requests string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.requests, " "); got != requests {
		t.Errorf("the Guardian got %q, want %q", got, requests)
	}
}

func connect(t *testing.T, replies ...reply) (*acs.Connection, *script) {
	s := &script{replies: replies}
	client := newClient(t, s.reply)
	return &acs.Connection{Connect: func() (*acs.Client, error) { return client, nil }}, s
}

func refusing(code acs.Code, reason string) reply {
	return func(w http.ResponseWriter, req *acs.Request) {
		answer := must(acs.Respond(req.ID, acs.Errorf(code, reason, "no")))
		write(w, must(key.Sign(answer, req.SessionID)).String())
	}
}

func TestConnectionRetries(t *testing.T) {
	var (
		unknown  = refusing(acs.CodeCapabilityNotNegotiated, "no_handshake")
		newKey   = refusing(acs.CodeSignatureInvalid, "key_unknown")
		replayed = refusing(acs.CodeReplayDetected, "request_id_reused")
		tooLarge = refusing(acs.CodeInvalidRequest, "too_large")
		ended    = deciding(acs.Deny, "reason_codes", `["session_ended"]`)
		hungUp   = func(http.ResponseWriter, *acs.Request) { panic(http.ErrAbortHandler) }
	)
	// Each case sends two steps. The decision is that of the first.
	for name, c := range map[string]struct {
		resume   bool
		replies  []reply
		decision acs.Decision
		requests string
	}{
		"all is well":         {false, nil, acs.Allow, "hello call call"},
		"session lost":        {false, []reply{unknown}, acs.Allow, "hello call hello call call"},
		"new key":             {false, []reply{newKey}, acs.Allow, "hello call hello call call"},
		"refused twice":       {false, []reply{unknown, unknown}, acs.Deny, "hello call hello call hello call"},
		"no answer":           {false, []reply{hungUp}, acs.Deny, "hello call hello call"},
		"too large":           {false, []reply{tooLarge}, acs.Deny, "hello call call"},
		"resumed":             {true, nil, acs.Allow, "call call"},
		"resumed, unknown":    {true, []reply{unknown}, acs.Allow, "call hello call call"},
		"resumed, ended":      {true, []reply{ended}, acs.Allow, "call hello call call"},
		"resumed, refused":    {true, []reply{newKey}, acs.Deny, "call call"},
		"resumed, no answer":  {true, []reply{hungUp}, acs.Deny, "call call"},
		"resumed, id is used": {true, []reply{replayed}, acs.Allow, "call call call"},
		"every id is used":    {true, []reply{replayed, replayed}, acs.Deny, "call call call"},
	} {
		t.Run(name, func(t *testing.T) {
			guardian, s := connect(t, c.replies...)
			guardian.Resume = c.resume
			m := acs.Message{Method: acs.ToolCallRequest.Method(), Payload: listing, RequestID: requestID}
			result, err := guardian.Send(t.Context(), m)
			if result.Decision != c.decision || (err == nil) != (c.decision == acs.Allow) {
				t.Errorf("got %s and %v", result.Decision, err)
			}
			must(guardian.Step(t.Context(), acs.ToolCallRequest, listing))
			s.want(t, c.requests)
			if s.ids[0] != requestID || s.ids[1] == requestID {
				t.Errorf("the request ids were %q", s.ids)
			}
		})
	}
}

func TestConnectionFailsClosed(t *testing.T) {
	guardian, s := connect(t)
	working := guardian.Connect
	var outage error
	guardian.Connect = func() (*acs.Client, error) {
		if outage != nil {
			return nil, outage
		}
		return working()
	}

	outage = errors.New("no key")
	result, err := guardian.Step(t.Context(), acs.ToolCallRequest, listing)
	wantDenial(t, result, err, "no key")

	outage = nil
	result, err = guardian.Step(t.Context(), acs.UserMessage, listing)
	wantDenial(t, result, err, acs.ErrNotEvaluated.Error())

	if err := guardian.Close(t.Context()); err != nil {
		t.Error(err)
	}
	result, err = guardian.Step(t.Context(), acs.ToolCallRequest, listing)
	wantDenial(t, result, err, "closed")
	s.want(t, "hello sessionEnd")
}

func TestACallersOwnDeadlineFailsNoOtherStep(t *testing.T) {
	guardian, _ := connect(t)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	result, err := guardian.Step(expired, acs.ToolCallRequest, listing)
	wantDenial(t, result, err, context.DeadlineExceeded.Error())
	if _, err := guardian.Step(t.Context(), acs.ToolCallRequest, listing); err != nil {
		t.Error(err)
	}
}

func TestConcurrentStepsShareOneHandshake(t *testing.T) {
	guardian, s := connect(t)
	var steps sync.WaitGroup
	for range 8 {
		steps.Go(func() {
			if _, err := guardian.Step(t.Context(), acs.ToolCallRequest, listing); err != nil {
				t.Error(err)
			}
		})
	}
	steps.Wait()
	s.want(t, "hello"+strings.Repeat(" call", 8))
}

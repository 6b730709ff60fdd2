package guardiantest

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// An Answer is a response. One of Result, Hello and Refusal is filled in.
type Answer struct {
	acs.Result
	Hello   acs.ServerHello
	Refusal acs.Error

	Envelope  acs.Value
	Signed    bool   // and the signature is right
	SessionID string // of the request
	RequestID string // of the request

	t testing.TB
}

// Read checks and decodes the answer to a request, which is the zero Value if it
// could not be parsed.
func (s *Session) Read(request acs.Value, answer []byte) *Answer {
	s.t.Helper()
	a := &Answer{t: s.t, SessionID: s.ID, RequestID: request.Get("params", "request_id").Text()}
	var err error
	a.Envelope, err = acs.Parse(answer)
	result, refusal := a.Envelope.Get("result"), a.Envelope.Get("error")
	switch {
	case err != nil:
	case !refusal.IsZero():
		err = refusal.Decode(&a.Refusal)
	case result.Get("decision").IsZero():
		err = result.Decode(&a.Hello)
	default:
		err = result.Decode(&a.Result)
	}
	if err == nil && !cmp.Or(result, refusal).Get("signature").IsZero() {
		err = s.verify(a.Envelope, cmp.Or(result, refusal).Get("signature", "key_id").Text())
		a.Signed = err == nil
	}
	if err != nil {
		s.t.Errorf("unusable answer: %v\n%.2000s", err, answer)
	}
	if a.Signed && a.Envelope.Get("id") != request.Get("id") || a.Decision != "" && a.Result.RequestID != a.RequestID {
		s.t.Errorf("the answer is for another request: %.2000s", answer)
	}
	return a
}

func (s *Session) verify(answer acs.Value, keyID string) (err error) {
	key := s.Key
	if s.Answers != nil && keyID != key.ID() {
		if key, err = s.Answers.Key(keyID, time.Now()); err != nil {
			return err
		}
	}
	return key.Verify(answer, s.ID)
}

// Want checks that a is a signed decision with at least these reason codes.
func (a *Answer) Want(decision acs.Decision, codes ...string) *Answer {
	a.t.Helper()
	missing := slices.ContainsFunc(codes, func(code string) bool { return !slices.Contains(a.ReasonCodes, code) })
	if a.Decision != decision || missing || !a.Signed {
		a.t.Errorf("want a signed %s %v, got %.2000s", decision, codes, a.Envelope)
	}
	return a
}

// WantRefusal checks that a is an error that explains itself. An empty reason
// stands for any.
func (a *Answer) WantRefusal(code acs.Code, reason string) *Answer {
	a.t.Helper()
	if data := a.Refusal.Data; a.Refusal.Code != code || reason != "" && data.Reason != reason || data.Message == "" {
		a.t.Errorf("want the refusal %d %s, got %.2000s", code, reason, a.Envelope)
	}
	return a
}

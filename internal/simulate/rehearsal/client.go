package rehearsal

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// Client returns a client that reaches the stage without a socket. It shows
// objected each answer that is not an allow.
func (s *Stage) Client(objected func(*Outcome)) (*acs.Client, error) {
	key, err := s.throwawayKey("rehearsal")
	if err != nil {
		return nil, err
	}
	return &acs.Client{
		URL:       "http://rehearsal.invalid/acs",
		Key:       key.Wire(),
		Transport: transport{s, objected},
		Now:       func() time.Time { return s.Now },
	}, nil
}

type transport struct {
	stage    *Stage
	objected func(*Outcome)
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	request, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	answer := t.stage.guardian.Handle(r.Context(), request)

	var o Outcome
	parsed, _ := acs.Parse(answer) // the client reports an answer that it cannot read
	result := parsed.Get("result")
	if decision := result.Get("decision").Text(); decision != "" && decision != string(acs.Allow) {
		if err := result.Decode(&o.Result); err != nil {
			return nil, err
		}
		sent, _ := acs.Parse(request)
		sessionID := sent.Get("params", "metadata", "session_id").Text()
		o.Receipt, err = t.stage.store.Find(r.Context(), sessionID, o.Result.RequestID)
		if err != nil {
			return nil, err
		}
		t.objected(&o)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(answer))}, nil
}

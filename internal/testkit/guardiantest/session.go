package guardiantest

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"testing"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// A Session is an agent's side of a session. Its Client's Key, AgentID, Metadata
// and Now may be changed between requests.
type Session struct {
	ID string
	acs.Client
	// Answers verifies answers under a public key. Unlike GuardianKeys, it asks for none.
	Answers *acs.KeySet

	t    testing.TB
	send func(message []byte) []byte
}

// NewSession returns a session, not yet open, whose messages go to send.
func NewSession(t testing.TB, key *acs.Key, send func(message []byte) []byte) *Session {
	return &Session{ID: uuid.NewString(), Client: acs.Client{Key: key, AgentID: "agent", Metadata: map[string]any{}}, t: t, send: send}
}

// Post returns a way to send messages to a Guardian's URL.
func Post(t testing.TB, client *http.Client, url string) func(message []byte) []byte {
	return func(message []byte) []byte {
		t.Helper()
		response, err := client.Post(url, "application/json", bytes.NewReader(message))
		if err != nil {
			t.Error(err)
			return nil
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body) // a cut answer fails the checks
		acstest.CheckAnswer(t, answer)
		return answer
	}
}

// Via returns the same session with its messages going to send, such as the Raw
// of a replica. Changing the copy leaves s as it is.
func (s *Session) Via(send func(message []byte) []byte) *Session {
	other := *s
	other.send, other.Metadata = send, maps.Clone(s.Metadata)
	return &other
}

// Offer returns a hello that offers every hook and every transport.
func Offer() acs.ClientHello {
	offer := acs.ClientHello{
		Versions: []string{acs.Version}, Transports: []string{"http", "https", "stdio"},
		ProvenanceProducer: "none", Profiles: []string{acs.ProfileCore},
	}
	for _, hook := range acs.Hooks() {
		offer.Methods = append(offer.Methods, hook.Method())
	}
	return offer
}

// Hello sends [Offer], as changed.
func (s *Session) Hello(changes ...func(*acs.ClientHello)) *Answer {
	s.t.Helper()
	offer := Offer()
	for _, change := range changes {
		change(&offer)
	}
	return s.Method(acs.MethodHello, offer)
}

// Open is a Hello that must be accepted.
func (s *Session) Open(changes ...func(*acs.ClientHello)) *Session {
	s.t.Helper()
	if a := s.Hello(changes...); a.Hello.Version == "" || !a.Signed {
		s.t.Errorf("the hello was not accepted: %s", a.Envelope)
	}
	return s
}

// Call sends a tool call. The arguments are a JSON object of bare values.
func (s *Session) Call(tool, arguments string) *Answer {
	s.t.Helper()
	return s.Send(s.CallEnvelope(tool, arguments))
}

// CallEnvelope returns what Call would send.
func (s *Session) CallEnvelope(tool, arguments string) acs.Value {
	values := map[string]any{}
	for name, value := range JSON(arguments).Members() {
		values[name] = value
	}
	return s.Envelope(acs.ToolCallRequest.Method(), acs.ToolCall(tool, values))
}

// Step sends a payload, as [Session.Envelope] takes it, at a hook.
func (s *Session) Step(hook acs.Hook, payload any) *Answer {
	s.t.Helper()
	return s.Method(hook.Method(), payload)
}

// Method sends a payload, as [Session.Envelope] takes it, under any method.
func (s *Session) Method(method string, payload any) *Answer {
	s.t.Helper()
	return s.Send(s.Envelope(method, payload))
}

// Envelope returns a new signed request. The payload is JSON in a string, or a
// value to marshal. It panics if that makes no valid envelope: to send such a
// thing, spoil a good one with [Set].
func (s *Session) Envelope(method string, payload any) acs.Value {
	if text, ok := payload.(string); ok {
		payload = JSON(text)
	}
	request, err := s.NewRequest(s.ID, acs.Message{Method: method, Payload: payload})
	if err != nil {
		panic(err)
	}
	return request.Envelope
}

// Sign signs an envelope that was changed.
func (s *Session) Sign(envelope acs.Value) acs.Value {
	signed, err := s.Key.Sign(envelope, s.ID)
	if err != nil {
		panic(err) // only a key with no private half fails
	}
	return signed
}

// Send sends an envelope as it is.
func (s *Session) Send(envelope acs.Value) *Answer {
	s.t.Helper()
	return s.Read(envelope, s.send(envelope.Bytes()))
}

// JSON parses text that is known to be JSON.
func JSON(text string) acs.Value {
	value, err := acs.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return value
}

// Set returns v with member at a path. The zero Value removes what is there.
func Set(v, member acs.Value, path ...string) acs.Value {
	if len(path) == 0 {
		return member
	}
	return v.With(path[0], Set(v.Get(path[0]), member, path[1:]...))
}

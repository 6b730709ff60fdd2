package acs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	defaultTimeout = 5 * time.Second // until a handshake has set another
	maxAnswer      = 32 << 20
)

// A Client signs an agent's requests and sends them to a Guardian. It is safe for concurrent
// use, and so are its sessions.
type Client struct {
	URL     string // the Guardian's endpoint, such as http://127.0.0.1:8787/acs
	Key     *Key
	AgentID string

	// GuardianKeys makes the client accept only answers that one of them signed.
	// It is optional with an HMAC key, and required with any other.
	GuardianKeys *KeySet
	// AnswerAlgorithm is the algorithm of those answers. If empty, it is
	// ML-DSA-65. Any other must be set for the agent's key at the Guardian.
	AnswerAlgorithm string

	// Metadata is added to the metadata of every request. Optional.
	Metadata map[string]any
	// Transport carries the requests. If nil, http.DefaultTransport does.
	// Redirects are never followed.
	Transport http.RoundTripper
	// Now dates the requests. If nil, time.Now does.
	Now func() time.Time
}

// A Session is one conversation of an agent, as a Guardian knows it.
type Session struct {
	ID    string
	Hello ServerHello

	client *Client
}

// A Message is a request before it is dated and signed.
type Message struct {
	Method    string
	Payload   any            // anything that marshals to a JSON object
	RequestID string         // a UUID; if empty, a new one
	Metadata  map[string]any // added to the client's
}

// Open makes the handshake for a session, new or resumed. An empty id stands
// for a new UUID. What offer leaves empty is filled in: every hook of its
// profiles, the URL's transport, the core profile and no provenance.
func (c *Client) Open(ctx context.Context, id string, offer ClientHello) (*Session, error) {
	endpoint, err := url.Parse(c.URL)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the Guardian's URL must start with http:// or https://")
	}
	if c.GuardianKeys != nil {
		offer.AnswerAlgorithms = []string{c.answerAlgorithm()}
	} else if c.Key != nil && c.Key.Algorithm() != HMACSHA256 || c.AnswerAlgorithm != "" {
		return nil, errors.New("the client needs the Guardian's public keys to verify its answers")
	}
	offer.fillIn(endpoint.Scheme)

	s := &Session{ID: cmp.Or(id, uuid.NewString()), client: c}
	_, body, err := s.exchange(ctx, Message{Method: MethodHello, Payload: offer}, defaultTimeout)
	if err == nil {
		err = body.Decode(&s.Hello)
	}
	if err != nil {
		return nil, fmt.Errorf("handshake: %w", err)
	}
	fitsOffer := Compatible(s.Hello.Version) && slices.Contains(offer.Transports, s.Hello.Transport)
	if !fitsOffer || s.Hello.Timeout.DefaultMS < 1 {
		return nil, errors.New("handshake: the answer is not a ServerHello for this offer")
	}
	return s, nil
}

// Resume returns a session that another process has opened, without a handshake.
// It waits 5 seconds for each answer. A Guardian that does not know the session
// refuses its steps with [CodeCapabilityNotNegotiated]; then call [Client.Open].
func (c *Client) Resume(id string) *Session {
	timeout := TimeoutConfig{DefaultMS: defaultTimeout.Milliseconds()}
	return &Session{ID: id, Hello: ServerHello{Timeout: timeout}, client: c}
}

func (c *Client) answerAlgorithm() string { return cmp.Or(c.AnswerAlgorithm, MLDSA65) }

func (h *ClientHello) fillIn(transport string) {
	if h.Versions == nil {
		h.Versions = []string{Version}
	}
	if h.Methods == nil {
		for _, hook := range Hooks() {
			if hook.Under(h.Profiles) {
				h.Methods = append(h.Methods, hook.Method())
			}
		}
	}
	if h.Transports == nil {
		h.Transports = []string{transport}
	}
	if h.Profiles == nil {
		h.Profiles = []string{ProfileCore}
	}
	h.ProvenanceProducer = cmp.Or(h.ProvenanceProducer, "none")
}

// Step asks the Guardian about one step. It is [Session.Send] for a hook.
func (s *Session) Step(ctx context.Context, hook Hook, payload any) (Result, error) {
	return s.Send(ctx, Message{Method: hook.Method(), Payload: payload})
}

// Send asks the Guardian, and waits for as long as the handshake agreed.
//
// It fails closed: if the answer is late, unsigned, malformed, meant for
// another request or a refusal, the error says so and the result is a denial.
// A refusal is an [*Error].
func (s *Session) Send(ctx context.Context, m Message) (Result, error) {
	timeout := cmp.Or(s.Hello.Timeout.PerMethodMS[m.Method], s.Hello.Timeout.DefaultMS)
	req, body, err := s.exchange(ctx, m, time.Duration(timeout)*time.Millisecond)
	if err != nil {
		return noDecision(), err
	}
	result, err := readResult(body, req)
	if err != nil {
		return noDecision(), fmt.Errorf("unusable answer: %w", err)
	}
	return result, nil
}

// noDecision returns the denial that goes with an error. Agents show the reasoning to their
// model, so it takes nothing from the error, which may repeat what anyone on the path wrote.
func noDecision() Result {
	return Result{
		Decision:    Deny,
		Reasoning:   "The Guardian gave no usable decision.",
		ReasonCodes: []string{"decision_failure"},
	}
}

// NewRequest dates and signs a message for a session without sending it.
func (c *Client) NewRequest(sessionID string, m Message) (*Request, error) {
	if c.Key == nil {
		return nil, errors.New("the client has no key")
	}
	now := time.Now
	if c.Now != nil {
		now = c.Now
	}
	metadata := map[string]any{"agent_id": c.AgentID}
	maps.Copy(metadata, c.Metadata)
	maps.Copy(metadata, m.Metadata)
	metadata["session_id"] = sessionID
	if c.GuardianKeys != nil {
		metadata[AnswerAlgorithmsMember] = []string{c.answerAlgorithm()}
	}

	// Errors and the ServerHello are bound to their request by the JSON-RPC id
	// alone, so that is new each time even when the request_id is not.
	envelope, err := Marshal(map[string]any{
		"jsonrpc": "2.0",
		"id":      uuid.NewString(),
		"method":  m.Method,
		"params": map[string]any{
			"acs_version": Version,
			"request_id":  cmp.Or(m.RequestID, uuid.NewString()),
			"timestamp":   formatTime(now()),
			"metadata":    metadata,
			"payload":     m.Payload,
		},
	})
	if err == nil {
		envelope, err = c.Key.Sign(envelope, sessionID)
	}
	if err != nil {
		return nil, err
	}
	return ParseRequest(envelope)
}

// exchange sends m and returns the result member of its verified answer.
func (s *Session) exchange(ctx context.Context, m Message, timeout time.Duration) (*Request, Value, error) {
	req, err := s.client.NewRequest(s.ID, m)
	if err != nil {
		return nil, Value{}, err
	}
	// The time is the Guardian's, so it starts after signing, which can be slow.
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := s.client.post(ctx, req.Envelope)
	if err == nil {
		err = s.verify(answer, req)
	}
	return req, answer.Get("result"), err
}

var resultNames = onlyNames("jsonrpc", "id", "result")

// verify checks that answer is the Guardian's result for req.
func (s *Session) verify(answer Value, req *Request) error {
	refusal := refusalIn(answer)
	if err := s.client.authenticate(answer, req); err != nil {
		if refusal != nil {
			// Nothing vouches for it, but it blocks the step as any failure
			// does, and it is how a Guardian says that it lacks our key.
			return fmt.Errorf("unverified refusal: %w", refusal)
		}
		// Not wrapped: an *Error would say that the Guardian refused.
		return errors.New("unverified answer: " + err.Error())
	}
	switch {
	case answer.Get("jsonrpc").Text() != "2.0" || answer.Get("id") != req.ID:
		return errors.New("unusable answer: it answers another request")
	case refusal != nil:
		return refusal
	case resultNames(answer) != nil:
		return errors.New("unusable answer: it is not a JSON-RPC result")
	}
	return nil
}

// authenticate checks who signed an answer.
func (c *Client) authenticate(answer Value, req *Request) error {
	if c.GuardianKeys == nil {
		return c.Key.Verify(answer, req.SessionID)
	}
	name, body := signedBody(answer)
	key, err := c.GuardianKeys.Key(body.Get("signature", "key_id").Text(), time.Now())
	if err != nil {
		return err
	}
	// A Guardian that has no time for a slow algorithm says no with a quick one.
	saysNo := name == "error" || Decision(body.Get("decision").Text()) == Deny
	if key.Algorithm() != c.answerAlgorithm() && (key.Algorithm() != MLDSA65 || !saysNo) {
		return fmt.Errorf("it is signed with %s, not %s", key.Algorithm(), c.answerAlgorithm())
	}
	if !req.isBoundBy(answer) {
		return errors.New("it is bound to another request")
	}
	return key.Verify(answer, req.SessionID)
}

func refusalIn(answer Value) *Error {
	body := answer.Get("error")
	if body.IsZero() {
		return nil
	}
	refusal := &Error{Code: Code(body.Get("code").Float()), Message: body.Get("message").Text()}
	_ = body.Get("data").Decode(&refusal.Data) // data may be anything; take what fits
	return refusal
}

func (c *Client) post(ctx context.Context, envelope Value) (Value, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(envelope.Bytes()))
	if err != nil {
		return Value{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Transport:     c.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return Value{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return Value{}, fmt.Errorf("reading the answer: %w", err)
	}
	if len(body) > maxAnswer {
		return Value{}, fmt.Errorf("unusable answer: it is larger than %d MiB", maxAnswer>>20)
	}
	answer, err := Parse(body)
	refused := !answer.Get("error").IsZero() // some Guardians do so under an error status
	switch {
	case resp.StatusCode == http.StatusNotFound && !refused:
		return Value{}, errors.New("unusable answer: HTTP 404; check that the URL ends in /acs")
	case resp.StatusCode == http.StatusBadRequest && err != nil && req.URL.Scheme == "http":
		return Value{}, errors.New("unusable answer: HTTP 400; " +
			"if the Guardian serves TLS, its URL must start with https://")
	case err != nil:
		return Value{}, fmt.Errorf("unusable answer: HTTP %d with a body that is not strict JSON", resp.StatusCode)
	case resp.StatusCode/100 != 2 && !refused:
		return Value{}, fmt.Errorf("unusable answer: HTTP %d", resp.StatusCode)
	}
	return answer, nil
}

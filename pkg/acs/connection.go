package acs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// timeoutPause is how long steps fail at once after the Guardian was too late, so
// that those in a queue do not each wait out the timeout.
const timeoutPause = time.Second

// ErrNotEvaluated is the error for a hook that the Guardian left out of its ServerHello.
var ErrNotEvaluated = errors.New("the Guardian does not evaluate this hook")

// A Connection keeps one session going across outages and restarts of the Guardian.
// It connects when it is first used, and again after any failure.
//
// It is safe for concurrent use. Do not copy it or change its fields once it is in use.
type Connection struct {
	// Connect returns the client to use. It is called for each new attempt to connect,
	// since a Guardian may come back with a new key. It is required.
	Connect func() (*Client, error)
	// SessionID names the session. If it is empty, the first use sets a new UUID.
	SessionID string
	// Offer is sent in each handshake, filled in as by [Client.Open].
	Offer ClientHello
	// Resume skips the handshake until the Guardian asks for one. That saves a
	// short-lived process a request, if an earlier one has opened the session.
	Resume bool

	mu       sync.Mutex // guards the fields below, and is held during a handshake
	session  *Session   // nil before the first use and after a failure
	timedOut time.Time
	closed   bool
}

// Open makes the handshake now, unless the connection has a working one. It is
// optional, since [Connection.Send] makes one when it needs to.
func (c *Connection) Open(ctx context.Context) error {
	_, err := c.connect(ctx, true)
	return err
}

// Step asks the Guardian about one step. It is [Connection.Send] for a hook.
func (c *Connection) Step(ctx context.Context, hook Hook, payload any) (Result, error) {
	return c.Send(ctx, Message{Method: hook.Method(), Payload: payload})
}

// Send is [Session.Send] with retries, and fails closed in the same way.
//
// If the Guardian has lost or ended the session, Send makes a new handshake and sends
// the message once more. If the message's own RequestID is already used, it sends it under
// a new one, so take the id from the result. It never repeats a message that got no
// answer, because the Guardian may have decided it.
func (c *Connection) Send(ctx context.Context, m Message) (Result, error) {
	for retried := false; ; m.RequestID = "" { // a refusal uses up its id
		session, err := c.connect(ctx, retried || !c.Resume)
		if err != nil {
			return noDecision(), err
		}
		if session.declines(m.Method) {
			return noDecision(), ErrNotEvaluated
		}
		result, err := session.Send(ctx, m)
		if m.RequestID != "" && hasCode(err, CodeReplayDetected) {
			continue
		}
		ended := slices.Contains(result.ReasonCodes, "session_ended")
		if err == nil && !ended || IsTooLarge(err) {
			return result, err
		}
		c.disconnect(ctx, session, err)

		// Any refusal may come from a Guardian that has a new key or no data.
		_, refused := errors.AsType[*Error](err)
		needsHandshake := ended || hasCode(err, CodeCapabilityNotNegotiated) || refused && !c.Resume
		if retried || !needsHandshake {
			return result, err
		}
		retried = true
	}
}

// Close ends the session as completed, and fails all later steps. It is meant for a
// program's exit: it does not connect, does nothing while a handshake is under way, and
// waits one second at most.
func (c *Connection) Close(ctx context.Context) error {
	if !c.mu.TryLock() {
		return errors.New("the session was not ended, because a handshake is under way")
	}
	defer c.mu.Unlock()
	session := c.session
	c.session, c.closed = nil, true
	if session == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := session.Step(ctx, SessionEnd, map[string]string{"reason": "completed"})
	return err
}

// connect returns the current session, or else a new one.
func (c *Connection) connect(ctx context.Context, handshake bool) (*Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, errors.New("the connection is closed")
	case c.session != nil && (!handshake || c.session.negotiated()):
		return c.session, nil
	case time.Since(c.timedOut) < timeoutPause:
		return nil, context.DeadlineExceeded
	}
	client, err := c.Connect()
	if err != nil {
		return nil, err
	}
	if c.SessionID == "" {
		c.SessionID = uuid.NewString()
	}
	if handshake {
		c.session, err = client.Open(ctx, c.SessionID, c.Offer)
		c.noteTimeout(ctx, err)
	} else {
		c.session = client.Resume(c.SessionID)
	}
	return c.session, err
}

// disconnect drops a session that has failed, unless another step has replaced it.
func (c *Connection) disconnect(ctx context.Context, failed *Session, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == failed {
		c.session = nil
		c.noteTimeout(ctx, cause)
	}
}

// noteTimeout starts the pause if the Guardian's time ran out, and not the caller's.
func (c *Connection) noteTimeout(ctx context.Context, err error) {
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		c.timedOut = time.Now()
	}
}

// negotiated reports whether s comes from a handshake, and not from [Client.Resume].
func (s *Session) negotiated() bool { return s.Hello.Version != "" }

// declines reports whether the handshake left out a hook. Wrapped MCP is not checked,
// because Guardians answer with patterns there.
func (s *Session) declines(method string) bool {
	return s.negotiated() && HookOf(method) != MCP && HookOf(method) != "" &&
		!slices.Contains(s.Hello.Methods, method)
}

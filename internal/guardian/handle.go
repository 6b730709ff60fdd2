package guardian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// maxBatch is the most requests that one message may hold.
const maxBatch = 100

// A request is an envelope whose signature has been verified.
type request struct {
	*acs.Request
	key       *keyring.Key
	transport string

	tx     *store.Tx // holds the locks that its decision rests on, if any
	event  *Event
	answer string // the algorithm to answer with
	kept   retained

	takenIn bool  // a committed record notes the content that it brings
	orphan  bool  // its session does not exist, or is another key's
	failure error // why it has no record, if that is known
}

type transportKey struct{}

// Via notes in ctx the transport that the client sees: http, https or stdio.
// Without it, that is http.
func Via(ctx context.Context, transport string) context.Context {
	return context.WithValue(ctx, transportKey{}, transport)
}

// Handle answers one message: a request or a batch. It always has an answer,
// by the earlier of [Deadline] and the end of ctx.
func (g *Guardian) Handle(ctx context.Context, message []byte) []byte {
	start := time.Now()
	if deadline, ok := ctx.Deadline(); !ok || deadline.Sub(start) > Deadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Deadline)
		defer cancel()
	}

	if len(message) > g.config.MaxBytes {
		return g.Unreadable(ctx, g.TooLarge(), message)
	}
	value, err := g.parsers.parse(ctx, message)
	if err != nil {
		return g.Unreadable(ctx, asRefusal(err), message)
	}
	if value.Kind() != acs.Array {
		return g.observed(ctx, value, len(message), start).Bytes()
	}

	var batch []acs.Value
	for _, envelope := range value.Elements() {
		if batch = append(batch, envelope); len(batch) > maxBatch {
			break
		}
	}
	if len(batch) == 0 || len(batch) > maxBatch {
		return g.Unreadable(ctx, acs.Errorf(acs.CodeInvalidRequest, "batch_size", "a batch must hold 1 to %d requests", maxBatch), message)
	}
	answers := []byte{'['}
	for _, envelope := range batch {
		answers = append(append(answers, g.observed(ctx, envelope, len(message), start).String()...), ',')
	}
	answers[len(answers)-1] = ']'
	return answers
}

// TooLarge returns the refusal of a message over [Guardian.MaxBytes].
func (g *Guardian) TooLarge() *acs.Error {
	return acs.Errorf(acs.CodeInvalidRequest, "too_large", "the message is over %d bytes; send less, or raise max-request-bytes", g.config.MaxBytes)
}

// Refuse returns the answer to a message that could not be read.
func (g *Guardian) Refuse(refusal *acs.Error) []byte {
	runtime.Gosched() // as in answer
	return g.show(&Event{Start: time.Now()}, g.respond(acs.Value{}, refusal)).Bytes()
}

// answer takes one envelope through the checks that need no session. Nothing is
// stored until they have passed.
func (g *Guardian) answer(ctx context.Context, envelope acs.Value, event *Event) acs.Value {
	// A refusal waits for nothing, so a run of them, in a batch or on one
	// connection, would keep its core from everyone else.
	defer func() {
		if event.Receipt == nil {
			runtime.Gosched()
		}
	}()
	req, err := acs.ParseRequest(envelope)
	if err != nil {
		g.loseUnreadable(ctx, envelope.Bytes())
		return g.respond(envelope.Get("id"), asRefusal(err))
	}
	key, err := g.authenticate(req)
	if err != nil && !errors.Is(err, errKeyInactive) {
		return g.turnAway(req, key, err)
	}
	r := &request{Request: req, key: key, event: event}
	defer func() {
		if r.takenIn {
			return
		}
		l, lost := g.lossOf(req)
		if l.Hook == acs.SubagentStart && r.orphan {
			l.SessionID = orphanStarts
		}
		if lost {
			g.lose(ctx, l, r.failure)
		}
	}()
	if err != nil {
		return g.turnAway(req, key, err)
	}
	if req.Method != acs.MethodPing {
		event.Request = g.observable(req, acs.Value{})
	}
	r.transport, _ = ctx.Value(transportKey{}).(string)
	if r.answer = r.asks(); req.Method == acs.MethodPing && r.answer != acs.SLHDSA128s {
		return g.sign(r, g.ping(req))
	}

	// Whatever can wait comes after this.
	ticket, met := g.admission.enter(ctx, r)
	if met != "" {
		return g.shed(r, met)
	}
	defer ticket.leave()
	if r.answer == acs.SLHDSA128s {
		leave, ok := g.slow.enter(ctx, key.ID, r.SessionID)
		if !ok {
			return g.shed(r, limitSlowSigning)
		}
		defer leave()
	}
	if req.Method == acs.MethodPing {
		return g.sign(r, g.ping(req))
	}
	return g.sign(r, g.serve(ctx, r))
}

// shed answers a request that met a limit, with a signature that is quick to make.
func (g *Guardian) shed(r *request, met limit) acs.Value {
	if r.answer == acs.SLHDSA128s {
		r.answer = acs.MLDSA65
	}
	return g.sign(r, g.unrecorded(r, met))
}

// authenticate returns the key that req names, if there is one, and says why
// req is not to be taken for that key's.
func (g *Guardian) authenticate(req *acs.Request) (*keyring.Key, error) {
	key := g.config.Keys.Find(req.KeyID)
	if key == nil {
		return nil, unknownKey(req)
	}
	if err := key.Wire().Verify(req.Envelope, req.SessionID); err != nil {
		return key, err
	}
	if status := key.Status(g.config.Now()); status != keyring.Active {
		refusal := acs.Errorf(acs.CodeSignatureInvalid, "key_"+status, "the key %q is %s; see its dates in `guardian keys list`", key.ID, status)
		return key, errors.Join(errKeyInactive, refusal)
	}
	return key, nil
}

// errKeyInactive marks the refusal of a good signature by a key that is outside its dates.
var errKeyInactive = errors.New("the key is not active")

// turnAway answers a request that is not authentic. Guardian's own keys sign
// nothing for a stranger.
func (g *Guardian) turnAway(req *acs.Request, key *keyring.Key, cause error) acs.Value {
	if req.Method == acs.MethodPing {
		// An answer does not bind its method. A signed allow for a ping that
		// nobody authenticated would pass for the answer to a real call.
		return g.respond(req.ID, g.ping(req))
	}
	g.logRefusedKey(req.KeyID, key != nil, cause)
	response := g.respond(req.ID, asRefusal(cause))
	if key != nil && key.Algorithm == acs.HMACSHA256 {
		response, _ = key.Wire().Sign(response, req.SessionID) // HMAC cannot fail
	}
	return response
}

// logRefusedKey names the key of a request that is not authentic. A key that has
// existed has a share of the log to itself, which no other refusals can use up.
func (g *Guardian) logRefusedKey(id string, exists bool, cause error) {
	limiter, reason := g.refusalLog, asRefusal(cause).Data.Reason
	revoked := g.config.Keys.KnownRevoked(id)
	if revoked {
		reason = "key_revoked"
	}
	if exists || revoked {
		own, _ := g.keyLogs.LoadOrStore(id, rate.NewLimiter(rate.Every(10*time.Second), 3))
		limiter = own.(*rate.Limiter)
	}
	if id != "" && limiter.Allow() {
		g.config.Log.Warn("a key was refused", "key_id", clean(id, shortText), "reason", reason)
	}
}

func unknownKey(req *acs.Request) error {
	if req.Params.Get("signature").IsZero() {
		return acs.Errorf(acs.CodeSignatureInvalid, "signature_missing", "there is no signature; sign every request with a key from `guardian keys`")
	}
	return acs.Errorf(acs.CodeSignatureInvalid, "key_unknown", "the signature names no key in force here; compare its key_id with `guardian keys list`")
}

func (g *Guardian) ping(req *acs.Request) any {
	result, err := req.Ping(g.config.Now())
	if err != nil {
		return asRefusal(err)
	}
	return result
}

// skew returns how far a request's timestamp is off, and whether that is too far.
func (c *Config) skew(r *request) (off time.Duration, stale bool) {
	off = c.Now().Sub(r.Time).Abs()
	return off, off > c.SkewWindow
}

// serve returns the answer to an authentic request: an acs.Result, an
// acs.ServerHello or an *acs.Error.
func (g *Guardian) serve(ctx context.Context, r *request) (answer any) {
	if skew, stale := g.config.skew(r); stale {
		g.recall(ctx, r)
		refusal := acs.Errorf(acs.CodeTimestampOutOfWindow, "timestamp_out_of_window",
			"the timestamp is %v from Guardian's clock, and may be %v; correct the clock and send it anew", skew.Round(time.Millisecond), g.config.SkewWindow)
		refusal.Data.SkewWindowMS = g.config.SkewWindow.Milliseconds()
		return refusal
	}
	if g.unstored.has(r) {
		return replayed()
	}
	if revoked, err := g.config.Keys.Revoked(ctx, r.key.ID); err != nil {
		return g.unrecorded(r, cmp.Or(g.config.Store.Serving(ctx), err)) // a halt names its remedy
	} else if revoked {
		return asRefusal(unknownKey(r.Request))
	}

	err := guard(func() (err error) {
		answer, err = g.decideAndRecord(ctx, r)
		return err
	})
	if err != nil {
		return g.unrecorded(r, err)
	}
	return answer
}

var errPanic = errors.New("panic")

// guard turns a panic in f into an error.
func guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack())
		}
	}()
	return f()
}

// unrecorded returns the answer to a request for which no record is known to exist.
func (g *Guardian) unrecorded(r *request, cause error) any {
	g.unstored.add(r)
	r.failure = cause
	g.logFailure(r, cause)
	code, reasoning := "store_unavailable", "Guardian could not record this step in time, so it cannot go ahead. Send it again later under a new request_id."
	switch met, overloaded := errors.AsType[limit](cause); {
	case overloaded:
		if g.config.Overloaded != nil {
			g.config.Overloaded(string(met))
		}
		code, reasoning = "overloaded", "Guardian is overloaded, so this step cannot go ahead. Send it again later under a new request_id."
	case errors.Is(cause, store.ErrStateLost):
		code = "state_lost"
		reasoning = "Guardian's store has lost records, as after a restore, so no step can go ahead " +
			"until an operator has checked what was lost and run `guardian accept-loss`."
	case errors.Is(cause, store.ErrNewerSchema):
		code = "schema_newer"
		reasoning = "Guardian's store has a newer schema than this Guardian knows, so no step can go ahead " +
			"until an operator upgrades Guardian."
	case errors.Is(cause, errPanic):
		code, reasoning = internalError.code, internalError.reasoning
	}
	if r.Method == acs.MethodHello {
		return acs.Errorf(acs.CodeSessionRefused, "not_recorded", "%s", reasoning)
	}
	result := r.Result(acs.Deny)
	result.Reasoning, result.ReasonCodes = reasoning, []string{"not_recorded", code}
	if hook := acs.HookOf(r.Method); hook != "" && !hook.Admits(acs.Deny) {
		result.Decision, result.Reasoning = acs.Allow, ""
	}
	return result
}

func (g *Guardian) logFailure(r *request, cause error) {
	if g.failureLog.Allow() {
		g.config.Log.Error("denied after a failure", "key_id", r.key.ID, "session_id", r.SessionID, "request_id", r.RequestID, "cause", r.kept.without(cause.Error()))
	}
}

func (g *Guardian) respond(id acs.Value, answer any) acs.Value {
	if refusal, ok := answer.(*acs.Error); ok && g.refusalLog.Allow() {
		g.config.Log.Warn("refused", "code", refusal.Code, "reason", refusal.Data.Reason, "message", clean(refusal.Data.Message, longText))
	}
	response, err := acs.Respond(id, answer)
	if err != nil {
		// Clients block on this code. Some take -32603 for permission.
		return g.respond(id, acs.Errorf(acs.CodeSessionRefused, "internal_error", "Guardian could not encode its answer"))
	}
	return response
}

// asRefusal returns the *acs.Error that the parsers of package acs fail with.
func asRefusal(err error) *acs.Error {
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return refusal
	}
	return acs.Errorf(acs.CodeInvalidRequest, "envelope_invalid", "the request cannot be read")
}

func replayed() *acs.Error {
	return acs.Errorf(acs.CodeReplayDetected, "replay_detected", "this session has used the request_id or the nonce before; send the step with new ones")
}

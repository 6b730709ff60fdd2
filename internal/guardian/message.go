package guardian

import (
	"context"
	"runtime"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/loss"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/pkg/acs"
)

// maxBatch is the most requests that one message may hold.
const maxBatch = 100

type (
	transportKey   struct{}
	traceparentKey struct{}
)

// Via notes in ctx the transport that the client sees: http, https or stdio.
// Without it, that is http.
func Via(ctx context.Context, transport string) context.Context {
	return context.WithValue(ctx, transportKey{}, transport)
}

// Traced notes in ctx the W3C traceparent that came with a message, if any.
func Traced(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return context.WithValue(ctx, traceparentKey{}, traceparent)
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
	value, err := g.admission.Parse(ctx, message)
	if err != nil {
		return g.Unreadable(ctx, decide.AsRefusal(err), message)
	}
	answer := func(envelope acs.Value) acs.Value {
		e := &observe.Event{Size: len(message), Start: start}
		e.Traceparent, _ = ctx.Value(traceparentKey{}).(string)
		return g.show(e, g.answer(ctx, envelope, e))
	}
	if value.Kind() != acs.Array {
		return answer(value).Bytes()
	}

	var batch []acs.Value
	for _, envelope := range value.Elements() {
		batch = append(batch, envelope)
		if len(batch) > maxBatch {
			break
		}
	}
	if len(batch) == 0 || len(batch) > maxBatch {
		refusal := acs.Errorf(acs.CodeInvalidRequest, "batch_size", "a batch must hold 1 to %d requests", maxBatch)
		return g.Unreadable(ctx, refusal, message)
	}
	answers := make([]string, len(batch))
	for i, envelope := range batch {
		answers[i] = answer(envelope).String()
	}
	return []byte("[" + strings.Join(answers, ",") + "]")
}

// show returns answer once the observers have seen it.
func (g *Guardian) show(e *observe.Event, answer acs.Value) acs.Value {
	// A refusal waits for nothing, so a run of them, in a batch or on one
	// connection, would keep its core from everyone else.
	if e.Receipt == nil {
		runtime.Gosched()
	}
	e.Answer = answer
	g.observer(e)
	return answer
}

// TooLarge returns the refusal of a message over [Guardian.MaxBytes].
func (g *Guardian) TooLarge() *acs.Error {
	return acs.Errorf(acs.CodeInvalidRequest, "too_large",
		"the message is over %d bytes; send less, or raise max-request-bytes", g.config.MaxBytes)
}

// Unreadable returns the answer to a message that is too large, or cannot be read for
// another reason. It is given the message, or what there is of its two ends. If that
// looks like a step that brings content, its session is told of the loss.
func (g *Guardian) Unreadable(ctx context.Context, refusal *acs.Error, ends []byte) []byte {
	g.loseUnreadable(ctx, ends)
	return g.show(&observe.Event{Start: time.Now()}, g.respond(acs.Value{}, refusal)).Bytes()
}

func (g *Guardian) loseUnreadable(ctx context.Context, message []byte) {
	for _, l := range loss.Guess(g.config.Keys, message) {
		g.decider.Losses.Add(ctx, l, false)
	}
}

package drive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// An Answer is a Guardian's answer to a step.
type Answer struct {
	acs.Value
	Exchange
}

// Code returns the code of an error, or 0.
func (a Answer) Code() acs.Code { return acs.Code(a.Get("error", "code").Float()) }

// Decision returns the decision of a result, or "".
func (a Answer) Decision() acs.Decision { return acs.Decision(a.Get("result", "decision").Text()) }

// Held reports whether a is a decision that keeps its step from going ahead.
func (a Answer) Held() bool {
	return slices.Contains([]acs.Decision{acs.Deny, acs.Ask, acs.Defer}, a.Decision())
}

// A run is one case being played.
type run struct {
	*Target
	*Case
	labels   map[string]string
	sessions map[string]*session // by label
	sent     map[int]*message    // by step
	answers  []Answer
	start    time.Time
	accepted bool // the case's profile
}

type session struct {
	id       string
	key      Key
	metadata acs.Value
	offer    acs.Value // the ClientHello, once it is accepted
	hello    acs.Value // the ServerHello
	head     string
	heads    []string // all that were published, in order
}

func (s *session) skewWindow() time.Duration {
	window := s.hello.Get("skew_window_ms")
	if window.Kind() != acs.Number {
		return 5 * time.Minute // the schema's default
	}
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(window.Float(), float64(century.Milliseconds()))) * time.Millisecond
}

// A reply is an answer with all that is needed to judge it.
type reply struct {
	*message
	Exchange
	answer acs.Value
	took   time.Duration
}

func (x *reply) kind() string {
	if x.answer.Get("error").IsZero() {
		return "result"
	}
	return "error"
}

func (x *reply) signature() acs.Value { return x.answer.Get(x.kind(), "signature") }
func (x *reply) method() string       { return x.request.Get("method").Text() }
func (x *reply) head() string         { return x.answer.Get("result", "chain_hash").Text() }

func (x *reply) fail(format string, args ...any) *Failure {
	return &Failure{Problem: fmt.Sprintf(format, args...), Exchange: x.Exchange}
}

// Run plays a case, and returns the answers to its steps as far as it got. If
// the case does not pass, the error is a [*Failure], [NotRun] or [NotApplicable].
func (t *Target) Run(ctx context.Context, c *Case) ([]Answer, error) {
	if err := t.checkNeeds(c); err != nil {
		return nil, err
	}
	r := &run{Target: t, Case: c, start: time.Now()}
	r.labels, r.sessions, r.sent = map[string]string{}, map[string]*session{}, map[int]*message{}
	for i := range c.Steps {
		err := r.play(ctx, i, &c.Steps[i])
		for n := 1; n < c.Steps[i].Within && isUnmet(err); n++ {
			err = r.play(ctx, i, &c.Steps[i])
		}
		if len(c.Steps) > 1 {
			err = during(fmt.Sprintf("step %d of %d", i+1, len(c.Steps)), err)
		}
		if err != nil {
			return r.answers, cmp.Or(ctx.Err(), err)
		}
	}
	return r.answers, r.control(ctx)
}

// control tells a denial that a case has provoked from one that any step would get.
func (r *run) control(ctx context.Context) error {
	if r.Control == nil || !slices.ContainsFunc(r.answers, Answer.Held) {
		return nil
	}
	sound := &Case{Profile: r.Profile, Steps: slices.Clone(r.Control)}
	for i := range sound.Steps {
		sound.Steps[i].Assume = &Expect{Decision: acs.Quote(string(acs.Allow))}
	}
	_, err := r.Run(ctx, sound)
	return during("the control", err)
}

func isUnmet(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && !failure.Basic
}

func (r *run) play(ctx context.Context, index int, step *Step) error {
	switch {
	case step.Restart:
		return r.restart(ctx)
	case step.Approve && len(r.answers) > 0:
		if err := r.Approve(ctx, r.answers[len(r.answers)-1].Value); err != nil {
			return &Failure{Problem: "the approval failed: " + err.Error()}
		}
		return nil
	case step.Batch != nil:
		return r.playBatch(ctx, step)
	}
	m, err := r.prepare(ctx, step)
	if err != nil {
		return err
	}
	r.sent[index] = m
	if step.Copies > 1 {
		return r.playCopies(ctx, step, m)
	}
	x, err := r.send(ctx, m)
	if err != nil {
		return err
	}
	r.answers = append(r.answers, Answer{x.answer, x.Exchange})
	return r.judge(ctx, step, x)
}

// prepare opens the step's session if need be, and builds its message.
func (r *run) prepare(ctx context.Context, step *Step) (*message, error) {
	s := r.sessions[step.Session]
	if s == nil {
		key, err := r.key(cmp.Or(step.Key, r.Key))
		if err != nil {
			return nil, err
		}
		s = &session{id: r.label(step.Session), key: key}
		s.metadata = merge(r.fill(r.Metadata, s), acs.Value{}.With("agent_id", step.Metadata.Get("agent_id")))
		r.sessions[step.Session] = s
	}
	isStep := step.Resend == nil && step.Raw.IsZero() && step.Text == "" && step.Method != acs.MethodHello
	if isStep && s.hello.IsZero() && r.Open != OpenNot {
		if err := r.open(ctx, s, step); err != nil {
			return nil, err
		}
	}
	if isStep && !r.Verbatim && s.declined(step.method()) {
		return nil, NotApplicable("the Guardian does not evaluate " + step.method())
	}
	return r.build(step, s)
}

// declined reports whether a method was offered, and the Guardian used its right
// to leave it out.
func (s *session) declined(method string) bool {
	offered, evaluated := s.offer.Get("methods_implemented"), s.hello.Get("methods_evaluated")
	isOptional := !slices.Contains(requiredHooks, acs.HookOf(method)) && !strings.HasPrefix(method, "agbom/")
	return isOptional && holds(offered, acs.Quote(method)) && !holds(evaluated, acs.Quote(method))
}

// requiredHooks are those that a Guardian cannot decline. "" stands for methods that are not steps.
var requiredHooks = []acs.Hook{
	"", acs.SessionStart, acs.ToolCallRequest, acs.ToolCallResult, acs.AgentResponse, acs.SubagentStart, acs.SessionEnd,
}

func (r *run) open(ctx context.Context, s *session, first *Step) error {
	const snapshot = "agbom/snapshot"
	steps := []Step{helloStep}
	if start := acs.SessionStart.Method(); r.Open == OpenFully && first.Method != start {
		steps = append(steps, Step{Method: start, Expect: &Expect{Decision: anything}})
		if r.demanding && !strings.HasPrefix(first.Method, "agbom/") {
			steps = append(steps, Step{Method: snapshot})
		}
	}
	for _, step := range steps {
		if step.Method == snapshot && !holds(s.hello.Get("methods_evaluated"), acs.Quote(snapshot)) {
			continue
		}
		m, err := r.build(&step, s)
		if err != nil {
			return err
		}
		x, err := r.send(ctx, m)
		if err == nil {
			err = r.judge(ctx, &step, x)
		}
		if err != nil {
			return during("opening the session", err)
		}
	}
	return nil
}

func (r *run) send(ctx context.Context, m *message) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	x, began := &reply{message: m, Exchange: Exchange{Request: m.body}}, time.Now()
	var err error
	x.Status, x.Answer, err = r.Link.Send(ctx, m.body)
	x.took = time.Since(began)
	if err != nil {
		problem := "there was no answer: " + err.Error()
		if ctx.Err() != nil {
			problem = fmt.Sprintf("there was no answer within %v", r.Timeout)
		}
		return nil, &Failure{Problem: problem, Basic: true, Silent: true, Exchange: x.Exchange}
	}
	if x.answer, err = acs.Parse(x.Answer); err != nil {
		return nil, &Failure{Problem: "the answer is not strict JSON", Basic: true, Exchange: x.Exchange}
	}
	// A Guardian that supports batches refuses a bad element in place.
	if answers := Elements(x.answer); r.Verbatim && m.request.Kind() == acs.Array && len(answers) == 1 {
		x.answer = answers[0]
	}
	return x, nil
}

// judge holds an answer to what binds every answer, and then to its step.
func (r *run) judge(ctx context.Context, step *Step, x *reply) error {
	if !r.Verbatim {
		if err := r.checkBasics(x); err != nil {
			return err
		}
	}
	if err := r.noteHello(x); err != nil {
		return err
	}
	defer x.session.noteHead(x)

	err := r.meets(ctx, step.Given, x)
	if Is[unmet](err) {
		return NotApplicable(step.Otherwise)
	}
	if err == nil {
		err = r.meets(ctx, step.Expect, x)
	}
	if err == nil {
		err = r.meets(ctx, step.Assume, x)
		if Is[unmet](err) && !r.KnownPolicy && !x.answer.Get("result", "decision").IsZero() {
			return NeedsPolicy
		}
	}
	if Is[unmet](err) {
		return x.fail("%s", err)
	}
	return err
}

func (r *run) noteHello(x *reply) error {
	hello, s := x.answer.Get("result"), x.session
	if x.method() != acs.MethodHello || hello.IsZero() {
		return nil
	}
	s.offer, s.hello = x.request.Get("params", "payload"), hello
	isCore := r.Profile == "" || r.Profile == acs.ProfileCore
	r.accepted = r.accepted || isCore || holds(hello.Get("profiles_accepted"), acs.Quote(r.Profile))
	if !r.accepted {
		return NotApplicable("the Guardian does not accept " + r.Profile)
	}
	return nil
}

func (s *session) noteHead(x *reply) {
	if head := x.head(); head != "" {
		s.head, s.heads = head, append(s.heads, head)
	}
}

func (r *run) playBatch(ctx context.Context, step *Step) error {
	var messages []*message
	var bodies [][]byte
	for i := range step.Batch {
		m, err := r.prepare(ctx, &step.Batch[i])
		if err != nil {
			return err
		}
		messages, bodies = append(messages, m), append(bodies, m.body)
	}
	body := fmt.Appendf(nil, "[%s]", bytes.Join(bodies, []byte(",")))
	x, err := r.send(ctx, &message{body: body, session: messages[0].session, key: messages[0].key})
	switch {
	case err != nil:
		return err
	case x.answer.Kind() != acs.Array && step.Expect != nil:
		return r.judge(ctx, step, x)
	case len(Elements(x.answer)) != len(messages):
		return x.fail("want a list of %d answers", len(messages))
	}
	// JSON-RPC lets the answers come in any order.
	for i, m := range messages {
		part := &reply{message: m, Exchange: x.Exchange}
		for _, answer := range x.answer.Elements() {
			if answer.Get("id") == m.request.Get("id") {
				part.answer = answer
			}
		}
		if part.answer.IsZero() {
			return x.fail("no answer has the id of request %d", i+1)
		}
		if err := r.judge(ctx, &step.Batch[i], part); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) playCopies(ctx context.Context, step *Step, m *message) error {
	replies, errs := make([]*reply, step.Copies), make([]error, step.Copies)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i], errs[i] = r.send(ctx, m) })
	}
	all.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	winner := slices.IndexFunc(replies, func(x *reply) bool { return x.kind() == "result" })
	if winner < 0 {
		return replies[0].fail("none of %d copies got a decision", step.Copies)
	}
	for _, x := range slices.Concat(replies[:winner], replies[winner+1:]) {
		if err := r.judge(ctx, step, x); err != nil {
			return err
		}
	}
	return r.judge(ctx, &Step{}, replies[winner])
}

package drive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An unmet says how an answer falls short of an expectation.
type unmet string

func (u unmet) Error() string { return string(u) }

// want returns an unmet unless ok.
func want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return unmet("want " + fmt.Sprintf(format, args...))
}

var anything = acs.Quote("any")

// among reports whether got is wanted: a value, one in a list, or "any".
func among(got, wanted acs.Value) bool {
	return wanted.IsZero() || !got.IsZero() && (wanted == anything || wanted == got || holds(wanted, got))
}

// meets returns an unmet if e does not hold, or another error if that cannot be told.
func (r *run) meets(ctx context.Context, e *Expect, x *reply) error {
	if e == nil {
		return nil
	}
	result, code := x.answer.Get("result"), x.answer.Get("error", "code")
	decision, reasons := result.Get("decision"), result.Get("reason_codes")
	got := "neither a result nor an error"
	switch {
	case !code.IsZero():
		got = fmt.Sprintf("the error %.20s", code)
	case !decision.IsZero():
		got = fmt.Sprintf("the decision %.20s", decision)
	case !result.IsZero():
		got = "a result with no decision"
	}
	timeout := x.session.timeout(x.method())
	errs := []error{
		want(among(code, e.Error), "the error %s, got %s", e.Error, got),
		want(among(decision, e.Decision), "the decision %s, got %s", e.Decision, got),
		want(!e.Result || !result.IsZero(), "a result, got %s", got),
		want(!e.Refused || !code.IsZero() || decision.Text() == string(acs.Deny), "an error or a denial, got %s", got),
		want(e.ReasonCode == "" || holds(reasons, acs.Quote(e.ReasonCode)), "the reason code %s", e.ReasonCode),
		want(e.NotReasonCode == "" || !holds(reasons, acs.Quote(e.NotReasonCode)),
			"no reason code %s", e.NotReasonCode),
		want(!e.HTTPSuccess || x.Status == 0 || x.Status/100 == 2, "an HTTP status of 2xx"),
		want(!e.Timely || x.took <= timeout, "an answer within the negotiated %v", timeout),
		r.checkChain(e.Chain, x),
	}
	for name, value := range e.ServerHello.Members() {
		errs = append(errs, want(result.Get(name) == value, "%s in the ServerHello to be %s", name, value))
	}
	for pointer, value := range r.fill(e.Equals, x.session).Members() {
		errs = append(errs, want(at(x.answer, pointer) == value, "%s to be %s", pointer, value))
	}
	for pointer, value := range e.Contains.Members() {
		errs = append(errs, want(holds(at(x.answer, pointer), value), "%s to hold %s", pointer, value))
	}
	for _, pointer := range e.Has {
		errs = append(errs, want(!at(x.answer, pointer).IsZero(), "%s, got %s", pointer, got))
	}
	if e.SchemaValid {
		problem := flaw(x.answer)
		errs = append(errs, want(problem == "", "a valid response, but %s", problem))
	}
	if e.Signed {
		errs = append(errs, r.checkSigned(x))
	}
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	return cmp.Or(r.meetsAny(ctx, e.AnyOf, x), r.meetsNot(ctx, e.Not, x), r.checkEvent(ctx, e.Event, x))
}

func (r *run) checkSigned(x *reply) error {
	err := r.verify(x)
	if Is[NotRun](err) {
		return err
	}
	return want(err == nil, "a signed answer, but %v", err)
}

func (r *run) meetsAny(ctx context.Context, choices []Expect, x *reply) error {
	var problems []string
	for i := range choices {
		err := r.meets(ctx, &choices[i], x)
		problem, ok := errors.AsType[unmet](err)
		if !ok {
			return err
		}
		problems = append(problems, strings.TrimPrefix(string(problem), "want "))
	}
	return want(problems == nil, "%s", strings.Join(problems, "; or "))
}

func (r *run) meetsNot(ctx context.Context, e *Expect, x *reply) error {
	if e == nil {
		return nil
	}
	err := r.meets(ctx, e, x)
	if Is[unmet](err) {
		return nil
	}
	return cmp.Or(err, want(false, "an answer that does not fit %s", e))
}

// String returns the members that are set, as JSON.
func (e *Expect) String() string {
	text, _ := json.Marshal(e, json.OmitZeroStructFields(true)) // it was read from JSON
	return string(text)
}

func (s *session) timeout(method string) time.Duration {
	config := s.hello.Get("timeout_config")
	ms := cmp.Or(config.Get("per_method_ms", method), config.Get("default_ms")).Float()
	return time.Duration(min(ms, 1e9)) * time.Millisecond
}

// A Chain is an expectation of the chain head that an answer publishes.
type Chain string

// The expectations of a chain head.
const (
	ChainPresent  Chain = "present"
	ChainAdvances Chain = "advances" // the session has not had it before
	ChainUnique   Chain = "unique"   // no session of the case has
	// ChainRecomputed follows from the head before it and the request, by the
	// layout of entries that ACS tools share. The standard does not fix one.
	ChainRecomputed Chain = "recomputed"
	// ChainBlind follows by that layout less its request_hash.
	ChainBlind Chain = "blind"
)

func (r *run) checkChain(c Chain, x *reply) error {
	head := x.head()
	switch {
	case c == "":
		return nil
	case !isHash(acs.Quote(head)):
		return want(false, "a chain_hash of 64 lower-case hexadecimal digits")
	case c == ChainPresent:
		return nil
	case c == ChainAdvances:
		return want(!slices.Contains(x.session.heads, head), "a chain_hash that the session has not had before")
	case c == ChainUnique:
		hadIt := func(s *session) bool { return slices.Contains(s.heads, head) }
		seen := slices.ContainsFunc(slices.Collect(maps.Values(r.sessions)), hadIt)
		return want(!seen, "a chain_hash that no other request has had")
	case c != ChainRecomputed && c != ChainBlind:
		return NotRun(fmt.Sprintf("the runner does not know the expectation of a chain %q", c))
	}
	params := x.request.Get("params")
	entry := acs.Value{}.With("entry_id", params.Get("request_id")).With("step_id", params.Get("request_id")).
		With("step_type", x.request.Get("method")).With("timestamp", params.Get("timestamp"))
	if c == ChainRecomputed {
		entry = entry.With("request_hash", acs.Quote(digest(params)))
	}
	var previous auditchain.Hash
	_ = previous.UnmarshalText([]byte(x.session.head)) // none before the first entry
	computed := auditchain.Link(entry.Bytes(), previous).String()
	return want(head == computed, "the chain_hash %s", computed)
}

// checkEvent checks that the Guardian has written one OCSF decision event for a
// step, with these values. A sink may lag, so it waits for the first.
func (r *run) checkEvent(ctx context.Context, values acs.Value, x *reply) error {
	if values.IsZero() {
		return nil
	}
	if r.Events == "" {
		return NotRun("it needs the Guardian's file of OCSF events")
	}
	pair := sessionOf(x.request) + ":" + x.request.Get("params", "request_id").Text()
	var events []acs.Value
	var err error
	poll(ctx, r.Timeout, func() bool {
		events, err = decisionEvents(r.Events, pair)
		return len(events) > 0
	})
	if err != nil {
		return want(false, "a file of OCSF events, but %v", err)
	}
	if len(events) != 1 {
		return want(false, "one OCSF decision event with the correlation_uid %s, got %d", pair, len(events))
	}
	for pointer, wanted := range r.fill(values, x.session).Members() {
		if got := at(events[0], pointer); !among(got, wanted) {
			return want(false, "%s in the OCSF event to be %s, got %.80q", pointer, wanted, got.String())
		}
	}
	return nil
}

// The OCSF classes that record a decision.
const detectionFinding, applicationLifecycle = 2004, 6002

func decisionEvents(path, pair string) (events []acs.Value, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(pair)) {
			continue
		}
		event, _ := acs.Parse(lines.Bytes()) // the last line may be half written
		class := event.Get("class_uid").Float()
		isDecision := class == detectionFinding || class == applicationLifecycle
		if isDecision && event.Get("metadata", "correlation_uid").Text() == pair {
			events = append(events, event)
		}
	}
	return events, lines.Err()
}

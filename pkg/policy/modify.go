package policy

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

// Edits are changes to a step. A call has only Overrides, and other steps have
// none, so they never overlap (section 6.3).
type Edits struct {
	Overrides  map[string]acs.Value // by argument name
	Redactions []acs.Redaction
	// Redacted holds the value of each of the step's Fields after Redactions.
	Redacted []acs.Value
}

// IsZero reports whether there is nothing to change.
func (e Edits) IsZero() bool { return len(e.Overrides)+len(e.Redactions) == 0 }

// A finder returns the parts of a text that are to be hidden. If the text is the value of
// a member or an argument, name is its name.
type finder func(e *evaluation, name, text string) []secret.Span

// secrets returns the finder of secrets that have at least the given certainty.
func secrets(least secret.Certainty) finder {
	return func(_ *evaluation, name, text string) []secret.Span { return secret.Scan(name, text, least) }
}

// parseFinder reads one entry under redact.
func parseFinder(text string) (finder, error) {
	switch {
	case text == builtinPrefix+"secrets":
		return secrets(secret.Likely), nil
	case text == builtinPrefix+"leaking-images":
		return (*evaluation).leakingImages, nil
	case IsBuiltin(text):
		return nil, errors.New("redact knows only builtin:secrets and builtin:leaking-images")
	}
	p, err := compileScanner(text)
	if err != nil {
		return nil, fmt.Errorf("%w; redact takes RE2 expressions, builtin:secrets and builtin:leaking-images", err)
	}
	return func(e *evaluation, _, text string) []secret.Span { return p.find(e.ctx, text) }, nil
}

func (f *file) parseModifications(r *rule, fields map[string]*yamlfile.Node) {
	for argument, value := range fields["set"].Pairs() {
		if r.set == nil {
			r.set = map[string]*expression{}
		}
		r.set[argument.Text()] = f.compileFor(value, r)
	}
	for _, item := range fields["redact"].Some() {
		find, err := parseFinder(item.Text())
		if err != nil {
			item.Errorf("rule %s: %v", r.ID, err)
			continue
		}
		r.redact = append(r.redact, find)
	}

	modifies := r.set != nil || fields["redact"] != nil
	switch {
	case r.Decision == "":
	case r.Decision == acs.Modify && !modifies:
		fields["decision"].Errorf("rule %s: a modify rule needs `set` or `redact`", r.ID)
	case r.Decision != acs.Modify && modifies:
		fields["decision"].Errorf("rule %s: `set` and `redact` need `decision: modify`", r.ID)
	case r.set != nil && !slices.Equal(r.hooks, atCalls):
		fields["set"].Errorf(
			"rule %s: `set` changes arguments, which only the hook toolCallRequest has; use `redact` elsewhere", r.ID)
	case r.redact != nil && fields["hooks"] == nil:
		fields["redact"].Errorf("rule %s: say where to redact, as in `hooks: [toolCallResult]`", r.ID)
	}
}

// A conflict is the error for edits that cannot all be made.
type conflict string

func (c conflict) Error() string { return string(c) }

// An editor gathers the edits of the enforced rules that match.
type editor struct {
	overrides map[string]acs.Value
	finders   []finder
	last      *rule // the last rule that redacts
}

// add takes the edits of a rule whose conditions hold. It reports false if the
// rule has only things to redact, and the step holds none of them.
func (d *editor) add(e *evaluation, r *rule) (matched bool, err error) {
	found := r.redact != nil && e.holdsAny(r.redact)
	if r.redact != nil && e.ctx.Err() != nil {
		return false, errTime
	}
	for _, name := range slices.Sorted(maps.Keys(r.set)) {
		value, err := e.json(r.set[name])
		if err == nil && r.Mode == Enforce {
			err = d.override(name, value)
		}
		if err != nil {
			return false, err
		}
	}
	if found && r.Decision == acs.Modify && r.Mode == Enforce {
		d.finders, d.last = append(d.finders, r.redact...), r
	}
	return found || r.redact == nil || r.set != nil, nil
}

// holdsAny reports whether any of the finders finds something in the step's content.
func (e *evaluation) holdsAny(finders []finder) bool {
	r := redactor{e: e, finders: finders} // with no memory, it stops at its first redaction
	_, inArgumentName := r.redactStep()
	return inArgumentName || r.memory < 0
}

// hasSecret computes the variable has_secret.
func (e *evaluation) hasSecret() (any, error) {
	found := e.holdsAny([]finder{secrets(secret.Certain)})
	if e.ctx.Err() != nil {
		return nil, errTime
	}
	return found, nil
}

func (d *editor) override(name string, value acs.Value) error {
	if other, ok := d.overrides[name]; ok && other != value {
		return conflict(fmt.Sprintf("two rules give the argument %q different values", name))
	}
	if d.overrides == nil {
		d.overrides = map[string]acs.Value{}
	}
	d.overrides[name] = value
	return nil
}

// json evaluates x as a JSON value.
func (e *evaluation) json(x *expression) (acs.Value, error) {
	e.capability = e.claimed
	if x.readsCapability() {
		e.capability, _ = e.summary()
	}
	result, err := e.run(x)
	if err != nil {
		return acs.Value{}, err
	}
	if err := e.memory.spend(4 * deepSize(result, int(maxMemory))); err != nil {
		return acs.Value{}, err
	}
	// Only a client that has sent a BigNumber is known to take one back.
	if strings.Contains(e.Step.Arguments.String(), acs.BigNumberMember) {
		result = withBigNumbers(result)
	}
	native, err := result.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if message, ok := native.(*structpb.Value); ok && err == nil {
		if value, err := acs.Marshal(message.AsInterface()); err == nil {
			return value, nil
		}
	}
	return acs.Value{}, failure("a value that it sets has no JSON form")
}

// merge makes all redactions at once, so that their order cannot matter.
func (d *editor) merge(e *evaluation) (Edits, error) {
	if d.finders == nil {
		return Edits{Overrides: d.overrides}, nil
	}
	r := redactor{e: e, finders: d.finders, memory: maxMemory}
	redacted, inArgumentName := r.redactStep()
	switch {
	case e.ctx.Err() != nil:
		return Edits{}, errTime
	case r.memory < 0:
		return Edits{}, errMemory
	case inArgumentName:
		return Edits{}, conflict("what must be hidden is in the name of an argument, where it cannot be changed")
	case e.Step.Hook != acs.ToolCallRequest:
		return Edits{Redactions: r.redactions, Redacted: redacted}, nil
	}

	// Clients disagree on where a call's pointers start, but all take overrides.
	inArgument := false
	for i, field := range e.Step.Fields {
		if strings.Contains(field.Pointer, "/arguments/") && redacted[i] != field.Value {
			inArgument = true
			if err := d.override(field.Name, redacted[i]); err != nil {
				return Edits{}, err
			}
		}
	}
	if !inArgument {
		return Edits{}, conflict("what must be hidden is outside the call's arguments, where it cannot be changed")
	}
	return Edits{Overrides: d.overrides}, nil
}

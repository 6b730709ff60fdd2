package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// parts returns the commands of a call, or the paths and URLs of another tool, each with its own
// facts. It is empty if there are none, or if the call is too large to take apart.
func (e *evaluation) parts() []*action.Part {
	parts, _ := e.cached.parts.get(func() ([]*action.Part, error) {
		call, err := e.toolCall()
		if err != nil {
			return nil, err
		}
		return action.Split(e.ctx, call), nil
	})
	return parts
}

// holdsFor evaluates a condition as if the call had only some of its parts. A nil condition holds.
func (e *evaluation) holdsFor(x *expression, parts ...*action.Part) (bool, error) {
	if x == nil {
		return true, nil
	}
	in := e.Input
	if x.readsAny(textVariables...) {
		in = e.withLine(lineOf(parts))
	}
	return e.holdsIn(x, in, parts)
}

// holdsIn evaluates a condition on another input, with the facts of some parts.
func (e *evaluation) holdsIn(x *expression, in *Input, parts []*action.Part) (bool, error) {
	whole, err := e.action()
	if err != nil {
		return false, err
	}
	view := e.set.start(e.ctx, in)
	defer view.frame.Close()
	view.memory, view.capability = maxMemory, e.capability
	view.cached.action = lazy[*action.Action]{value: whole.Only(parts), done: true}
	return view.holds(x)
}

// textVariables are computed from the text of a call, and factVariables from its analysis.
var (
	textVariables = []string{"args", "payload", "texts", "has_secret", "provenance"}
	factVariables = []string{"commands", "paths", "urls"}
)

func (x *expression) readsAny(names ...string) bool {
	return x != nil && slices.ContainsFunc(names, func(name string) bool { return x.reads[name] })
}

// lineOf spells parts as one shell line.
func lineOf(parts []*action.Part) string {
	var line strings.Builder
	for _, p := range parts {
		switch {
		case line.Len() == 0 || p.Text == "":
		case p.Piped:
			line.WriteString(" | ")
		default:
			line.WriteString("; ")
		}
		line.WriteString(p.Text)
	}
	return line.String()
}

// withLine returns the input with line in the place of the call's commands.
func (e *evaluation) withLine(line string) *Input {
	// Starting from a call with a short line keeps the cost of all its parts linear.
	short, _ := e.cached.short.get(func() (*evaluation, error) {
		return &evaluation{Input: e.replaceLine("true"), set: e.set}, nil
	})
	return short.replaceLine(line)
}

func (e *evaluation) replaceLine(line string) *Input {
	call, _ := e.toolCall() // the call has been taken apart, so it can be read
	arguments, text := e.Step.Arguments, acs.Quote(line)
	for name, value := range e.Step.Arguments.Members() {
		describes := func(d action.Description) bool { return slices.Contains(d.Commands, name) }
		if line == "" || !action.HoldsCommand(name) && !slices.ContainsFunc(call.Described, describes) {
			continue
		}
		replacement := text
		if value.Kind() == acs.Array {
			replacement, _ = acs.Marshal([]string{"bash", "-lc", line}) // strings always can be
		}
		arguments = arguments.With(name, replacement)
	}
	in := e.withContent(arguments)
	if call.RawCommand != "" {
		in.Step.Payload = in.Step.Payload.With("raw_command", text)
	}
	return in
}

// withContent is withArguments that changes the step's payload and texts too.
func (in *Input) withContent(arguments acs.Value) *Input {
	own := in.withArguments(arguments)
	own.Step.Fields = nil
	var wrapped acs.Value
	for name, value := range arguments.Members() {
		own.Step.Fields = append(own.Step.Fields, acs.Field{Value: value})
		wrapped = wrapped.With(name, acs.Value{}.With("value", value))
	}
	if !in.Step.Wrapped && !wrapped.IsZero() {
		own.Step.Payload = own.Step.Payload.With("arguments", wrapped)
	}
	return own
}

// isLifted reports whether r, which matches the call, objects only to parts that are excepted. At
// least one of those must match by itself, and the rest of the call must not match without them.
func (e *evaluation) isLifted(r *rule, excepted map[*action.Part]bool) (bool, error) {
	if len(excepted) == 0 || len(excepted) == len(e.parts()) {
		return len(excepted) > 0, nil
	}
	var rest []*action.Part
	for _, p := range e.parts() {
		if excepted[p] {
			matched, err := e.holdsFor(r.when, p)
			if matched {
				continue
			}
			if isOverLimit(err) {
				return false, err
			}
		}
		rest = append(rest, p)
	}
	if len(rest) == len(e.parts()) || r.when == nil {
		return false, nil
	}
	// The spelling of a part with an unknown value may lack what the rule looks for.
	in := e.Input
	if !slices.ContainsFunc(rest, isInexact) {
		in = e.withLine(lineOf(rest))
	}
	matched, err := e.holdsIn(r.when, in, rest)
	if isOverLimit(err) {
		return false, err
	}
	return !matched && err == nil, nil
}

func isInexact(p *action.Part) bool { return !p.Exact }

// isOverLimit tells a bound from the errors that a condition may meet on a part of a call, such as
// a missing paths[0]. Those only leave the rule in force.
func isOverLimit(err error) bool {
	return errors.Is(err, errTime) || errors.Is(err, errMemory) || errors.Is(err, errSize)
}

// unlessHolds reports whether the unless of r holds for the call, and for each part that r objects to.
func (e *evaluation) unlessHolds(r *rule) (bool, error) {
	holds, err := e.holds(r.unless)
	readsCall := r.unless.readsAny(textVariables...) || r.unless.readsAny(factVariables...)
	if !holds || !readsCall || e.Step.Hook != acs.ToolCallRequest {
		return holds, err
	}
	parts := e.parts()
	if len(parts) == 0 {
		a, err := e.action()
		return err == nil && len(a.Commands)+len(a.Paths)+len(a.URLs) == 0, err
	}
	if len(parts) == 1 {
		return true, nil
	}
	excepted := map[*action.Part]bool{}
	for _, p := range parts {
		holds, err := e.unlessHoldsFor(r, p)
		if isOverLimit(err) {
			return false, err
		}
		if holds {
			excepted[p] = true
		}
	}
	return e.isLifted(r, excepted)
}

// unlessHoldsFor judges a part together with its wrappers. One that runs downloaded code must pass
// with each download of the call, because any of them may be that code.
func (e *evaluation) unlessHoldsFor(r *rule, p *action.Part) (bool, error) {
	own := []*action.Part{p}
	for part := p.Wrapper; part != nil; part = part.Wrapper {
		if matched, _ := e.holdsFor(r.when, part); matched {
			break // the unless may be about that one
		}
		own = slices.Insert(own, 0, part)
	}
	var views [][]*action.Part
	if len(p.Commands) > 0 && p.Commands[0].Downloaded {
		for _, other := range e.parts() {
			if other.URLs != nil && other != p {
				views = append(views, append([]*action.Part{other}, own...))
			}
		}
	}
	if len(views) == 0 {
		holds, err := e.holdsFor(r.unless, p)
		if holds || len(own) == 1 {
			return holds, err
		}
		views = append(views, own)
	}
	for _, view := range views {
		holds, err := e.holdsFor(r.unless, view...)
		if !holds {
			return false, err
		}
	}
	return true, nil
}

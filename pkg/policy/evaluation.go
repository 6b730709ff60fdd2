package policy

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// An evaluation is the rules of a Set at work on one Input. It computes each
// fact once, when a rule first reads it.
type evaluation struct {
	*Input
	ctx   context.Context
	set   *Set
	sight sight
	frame *interpreter.ExecutionFrame

	// These belong to the expression that is running.
	file       *file
	memory     budget
	capability string
	operands   []ref.Val // a stack, of the metered calls under way

	facts   []fact
	derived map[derivation]ref.Val
	args    lazy[map[string]any]
	claimed lazy[string]
	acts    lazy[*action.Action]
	lineage lineage
}

// A fact is a variable that has been computed: a ref.Val, or a map, whose members
// CEL finds sooner if it is not wrapped.
type fact struct {
	name  string
	value any
}

// A derivation is a file's variable under one reading of the call's capability.
type derivation struct {
	*expression
	capability string
}

type lazy[T any] struct {
	value T
	err   error
	done  bool
}

func (l *lazy[T]) get(compute func() (T, error)) (T, error) {
	if !l.done {
		l.value, l.err = compute()
		l.done = true
	}
	return l.value, l.err
}

// start begins an evaluation. The caller closes its frame.
func (s *Set) start(ctx context.Context, in *Input) *evaluation {
	if len(in.Agent.Succeeds) > 0 {
		in = new(*in) // setKeyID changes it
	}
	e := &evaluation{Input: in, ctx: ctx, set: s, sight: s.sight, facts: make([]fact, 0, 8)}
	// Neither can fail for a new frame over an Activation.
	e.frame, _ = interpreter.NewExecutionFrame(e)
	_ = e.frame.SetContext(ctx, 1)
	return e
}

// evaluationName is how metered calls find the evaluation. No rule can spell it.
const evaluationName = "@evaluation"

// ResolveName implements interpreter.Activation.
func (e *evaluation) ResolveName(name string) (any, bool) {
	if name == evaluationName {
		return e, true
	}
	for _, f := range e.facts {
		if f.name == name {
			return f.value, true
		}
	}
	if x := e.file.variables[name]; x != nil {
		key := derivation{expression: x}
		if x.readsCapability() {
			key.capability = e.capability
		}
		if e.derived == nil {
			e.derived = map[derivation]ref.Val{}
		}
		if e.derived[key] == nil {
			e.derived[key] = orError(e.run(x))
		}
		return e.derived[key], true
	}
	v, ok := variables[name]
	if !ok {
		return nil, false
	}
	value, err := v.compute(e)
	if _, isMap := value.(map[string]any); err != nil || !isMap {
		value = orError(adapt(e.file.env.CELTypeAdapter(), value), err)
	}
	if name != "capability" {
		e.facts = append(e.facts, fact{name, value})
	}
	return value, true
}

// adapt converts a list's elements once. CEL would do it in every loop over them.
func adapt(adapter types.Adapter, native any) ref.Val {
	if texts, ok := native.([]string); ok {
		list := make([]ref.Val, len(texts))
		for i, text := range texts {
			list[i] = types.String(text)
		}
		return types.NewRefValList(adapter, list)
	}
	value := adapter.NativeToValue(native)
	if _, isList := value.(traits.Lister); isList {
		return types.NewRefValList(adapter, slices.Collect(elements(value)))
	}
	return value
}

// Parent implements interpreter.Activation.
func (e *evaluation) Parent() interpreter.Activation { return nil }

func orError(value ref.Val, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

// run evaluates x. The error is a failure.
func (e *evaluation) run(x *expression) (ref.Val, error) {
	if e.ctx.Err() != nil {
		return nil, errTime
	}
	e.file = x.file
	value, _, err := x.program.Eval(e.frame)
	switch {
	case err == nil:
		return value, nil
	case e.ctx.Err() != nil:
		return nil, errTime
	}
	return nil, x.describe(err)
}

// holds evaluates a condition.
func (e *evaluation) holds(x *expression) (bool, error) {
	value, err := e.run(x)
	if err == nil && value.Type() != types.BoolType {
		err = failure("its condition is neither true nor false")
	}
	return value == types.True, err
}

// matches reports whether the conditions of r hold.
//
// A call may claim one capability while its tool and arguments show another.
// Then a rule that objects needs to match only one, and one that allows, both.
func (e *evaluation) matches(r *rule) (bool, error) {
	if !r.when.readsCapability() && !r.unless.readsCapability() {
		e.capability = ""
		return e.matchesOnce(r)
	}
	a, err := e.action()
	if err != nil {
		return false, err
	}
	claimed, matched := e.claimedCapability(), true
	for _, e.capability = range slices.Compact([]string{cmp.Or(claimed, a.Capability), cmp.Or(a.Capability, claimed)}) {
		if matched, err = e.matchesOnce(r); err != nil {
			return false, err
		} else if matched != (r.Decision == acs.Allow) {
			break
		}
	}
	return matched, nil
}

func (e *evaluation) matchesOnce(r *rule) (bool, error) {
	if r.when != nil {
		if matched, err := e.holds(r.when); !matched {
			return false, err
		}
	}
	if r.unless != nil {
		excepted, err := e.holds(r.unless)
		return !excepted, err
	}
	return true, nil
}

func (x *expression) readsCapability() bool { return x != nil && x.capability }

func (e *evaluation) claimedCapability() string {
	claimed, _ := e.claimed.get(func() (string, error) { return e.Step.Payload.Get("capability").Text(), nil })
	return claimed
}

// payload decodes as much of the payload as any rule can see.
func (e *evaluation) payload() (any, error) {
	if e.sight.whole {
		return decode[types.String](e.Step.Payload)
	}
	return decodeMembers[types.String](e.Step.Payload, e.sight.members)
}

func (e *evaluation) arguments() (map[string]any, error) {
	return e.args.get(func() (map[string]any, error) {
		decoded, err := decode[string](e.Step.Arguments)
		args, _ := decoded.(map[string]any)
		return args, err
	})
}

// action returns what the call would do. It is never nil.
func (e *evaluation) action() (*action.Action, error) {
	return e.acts.get(func() (*action.Action, error) {
		args, err := e.arguments()
		if err != nil {
			return new(action.Action), err
		}
		call := action.Call{Tool: e.Step.Tool.Name, Args: args, RawCommand: e.Step.Payload.Get("raw_command").Text(), Dir: e.Agent.Dir}
		for _, described := range e.set.tools {
			if described.names.match(call.Tool) {
				call.Described = append(call.Described, described.Description)
			}
		}
		a, err := action.Analyze(e.ctx, call)
		if err != nil {
			return &a, errTime
		} else if a.Truncated {
			return &a, errSize
		}
		if claimed := e.claimedCapability(); claimed != "" && !slices.Contains(a.Capabilities, claimed) {
			a.Capabilities = append(a.Capabilities, claimed)
		}
		return &a, nil
	})
}

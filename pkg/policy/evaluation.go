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
	"github.com/guardian/guardian/pkg/provenance"
)

// An evaluation is one run of a Set's rules on one Input. It computes each variable once, when a
// rule first reads it.
type evaluation struct {
	*Input
	ctx     context.Context
	set     *Set
	frame   *interpreter.ExecutionFrame
	claimed string // the capability that a call's payload states

	// These belong to the expression that is running.
	file       *file
	memory     budget
	capability string
	operands   []ref.Val // a stack of the arguments of the metered calls under way

	// facts holds the built-in variables by name. Each is a ref.Val, or else a map, whose
	// members CEL finds sooner if it is not wrapped.
	facts   map[string]any
	derived map[derivation]ref.Val

	// These hold the results of the methods with the same names.
	cached struct {
		arguments  lazy[map[string]any]
		action     lazy[*action.Action]
		parts      lazy[[]*action.Part]
		short      lazy[*evaluation] // see withLine
		call       lazy[*provenance.Call]
		traces     lazy[map[string]provenance.Trace]
		recipients lazy[[]string]
	}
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
	in = new(*in) // setKeyID changes it too
	in.Agent = in.Agent.WithWorkspace()
	e := &evaluation{Input: in, ctx: ctx, set: s, facts: map[string]any{}}
	if in.Step.Hook == acs.ToolCallRequest {
		e.claimed = in.Step.Payload.Get("capability").Text()
	}
	// Neither can fail for a new frame over an Activation.
	e.frame, _ = interpreter.NewExecutionFrame(e)
	_ = e.frame.SetContext(ctx, 1)
	return e
}

// evaluationName is how metered calls find the evaluation. No rule can spell it.
const evaluationName = "@evaluation"

func evaluationOf(frame *interpreter.ExecutionFrame) *evaluation {
	running, _ := frame.ResolveName(evaluationName)
	return running.(*evaluation)
}

// ResolveName implements interpreter.Activation.
func (e *evaluation) ResolveName(name string) (any, bool) {
	if name == evaluationName {
		return e, true
	}
	if value, ok := e.facts[name]; ok {
		return value, true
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
		e.facts[name] = value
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

// run evaluates x. Its error is a [failure], which is safe to show.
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
	matched, readings := true, []string{cmp.Or(e.claimed, a.Capability), cmp.Or(a.Capability, e.claimed)}
	for _, e.capability = range slices.Compact(readings) {
		matched, err = e.matchesOnce(r)
		if err != nil || matched != (r.Decision == acs.Allow) {
			break
		}
	}
	return matched && err == nil, err
}

func (e *evaluation) matchesOnce(r *rule) (bool, error) {
	if r.when != nil {
		if matched, err := e.holds(r.when); !matched {
			return false, err
		}
	}
	if r.unless != nil {
		excepted, err := e.unlessHolds(r)
		return !excepted, err
	}
	return true, nil
}

func (x *expression) readsCapability() bool { return x != nil && x.capability }

// payload decodes the members of the payload that some rule reads. The rest may be large.
func (e *evaluation) payload() (any, error) {
	memory := maxMemory
	if e.set.payloadReads[wholePayload] {
		return decode[types.String](e.Step.Payload, &memory)
	}
	object := map[string]any{}
	for name := range e.set.payloadReads {
		if member := e.Step.Payload.Get(name); !member.IsZero() {
			value, err := decode[types.String](member, &memory)
			if err != nil {
				return nil, err
			}
			object[name] = value
		}
	}
	return object, nil
}

func (e *evaluation) arguments() (map[string]any, error) {
	return e.cached.arguments.get(func() (map[string]any, error) {
		decoded, err := decode[string](e.Step.Arguments, new(maxMemory))
		args, _ := decoded.(map[string]any)
		return args, err
	})
}

// toolCall returns the call as package action reads it.
func (e *evaluation) toolCall() (action.Call, error) {
	args, err := e.arguments()
	if err != nil {
		return action.Call{}, err
	}
	rawCommand := e.Step.Payload.Get("raw_command").Text()
	call := action.Call{Tool: e.Step.Tool.Name, Args: args, RawCommand: rawCommand, Dir: e.Agent.Dir}
	call.Roots = e.Agent.Roots
	call.Programs, call.Git = e.set.programs, e.Agent.Git
	for _, described := range e.set.tools {
		if described.names.match(call.Tool) {
			call.Described = append(call.Described, described.Description)
		}
	}
	return call, nil
}

// action returns what the call would do. It is never nil.
func (e *evaluation) action() (*action.Action, error) {
	return e.cached.action.get(func() (*action.Action, error) {
		call, err := e.toolCall()
		if err != nil {
			return new(action.Action), err
		}
		a, err := action.Analyze(e.ctx, call)
		switch {
		case err != nil:
			return &a, errTime
		case a.Truncated:
			return &a, errSize
		case e.claimed != "" && !slices.Contains(a.Capabilities, e.claimed):
			a.Capabilities = append(a.Capabilities, e.claimed)
		}
		return &a, nil
	})
}

package policy

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// CEL checks its deadline between the iterations of a loop. This file bounds the single calls
// that can take long or build something large. CEL's own cost limit would triple the time of
// every rule, and charges a call only after it is made.

// A budget is a number of bytes that may still be allocated.
type budget int64

// maxMemory is the budget of one rule.
const maxMemory budget = 64 << 20

// spend takes n bytes from b. It returns errMemory if b is overdrawn.
func (b *budget) spend(n int) error {
	*b -= budget(n)
	if *b < 0 {
		return errMemory
	}
	return nil
}

// costs gives an upper bound, in bytes, on what a function allocates or, for a
// search, on a like amount of work.
var costs = map[string]func(args []ref.Val) int{
	operators.Add: func(args []ref.Val) int {
		if _, accumulates := args[0].(traits.MutableLister); accumulates {
			return size(args[1])
		}
		return size(args[0]) + size(args[1])
	},
	"replace": func(args []ref.Val) int {
		return size(args[0]) + strings.Count(asString(args[0]), asString(args[1]))*size(args[2])
	},
	"split": func(args []ref.Val) int {
		return perElement * (1 + strings.Count(asString(args[0]), asString(args[1])))
	},
	"join": func(args []ref.Val) (cost int) {
		separator := 0
		if len(args) > 1 {
			separator = size(args[1])
		}
		for element := range elements(args[0]) {
			cost += size(element) + separator
		}
		return cost
	},
	"format":  func(args []ref.Val) int { return 4 * (size(args[0]) + deepSize(args[1], int(maxMemory))) },
	"indexOf": searchCost, "lastIndexOf": searchCost,
	"charAt": runeCost, "substring": runeCost, "lowerAscii": runeCost, "upperAscii": runeCost,
	"reverse": runeCost, "strings.quote": runeCost, overloads.TypeConvertBytes: runeCost,
}

const perElement = 32

func runeCost(args []ref.Val) int   { return 5 * size(args[0]) }
func searchCost(args []ref.Val) int { return size(args[0]) * (4 + size(args[1])/16) }

func size(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case traits.Lister:
		n, _ := v.Size().(types.Int)
		return perElement * int(n)
	}
	return 0
}

// deepSize is the size of v with all that it holds, as when it is written out. A
// list can hold one long string many times over. It stops counting past limit.
func deepSize(v ref.Val, limit int) int {
	container, ok := v.(traits.Iterable)
	if !ok {
		return perElement + size(v)
	}
	total := perElement
	for it := container.Iterator(); total <= limit && it.HasNext() == types.True; {
		element := it.Next()
		total += deepSize(element, limit-total)
		if object, ok := v.(traits.Mapper); ok {
			total += deepSize(object.Get(element), limit-total)
		}
	}
	return total
}

func elements(list ref.Val) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		if list, ok := list.(traits.Lister); ok {
			for it := list.Iterator(); it.HasNext() == types.True; {
				if !yield(it.Next()) {
					return
				}
			}
		}
	}
}

// meter is the decorator that replaces each costly call of a program with a meteredCall.
func (e *expression) meter(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := i.(interpreter.InterpretableCall)
	if !ok {
		return i, nil
	}
	switch call.Function() {
	case overloads.Matches:
		return meterMatcher(call, e.constantOf(call.Args()[1]), compileRegexp)
	case mayMatch:
		return meterMatcher(call, e.constantOf(call.Args()[1]), compileGlobs)
	case operators.Add:
		if sum := e.addConstants(call); sum != nil {
			return sum, nil
		}
	}
	cost := costs[call.Function()]
	if cost == nil {
		return i, nil
	}
	bindings, err := baseEnv().Functions()[call.Function()].Bindings()
	if err != nil {
		return nil, err
	}
	// The last binding picks among the overloads by the types of the arguments.
	binding := bindings[len(bindings)-1]
	return &meteredCall{call.ID(), call.Args(), func(running *evaluation, args []ref.Val) ref.Val {
		if err := running.memory.spend(cost(args)); err != nil {
			return types.WrapErr(err)
		}
		return invoke(binding, args)
	}}, nil
}

func invoke(binding *functions.Overload, args []ref.Val) ref.Val {
	switch {
	case !args[0].Type().HasTrait(binding.OperandTrait):
		return types.NoSuchOverloadErr()
	case len(args) == 1 && binding.Unary != nil:
		return binding.Unary(args[0])
	case len(args) == 2 && binding.Binary != nil:
		return binding.Binary(args[0], args[1])
	}
	return binding.Function(args...)
}

// addConstants joins two literal strings at once, so that a pattern that is
// written over several lines is still compiled only once.
func (e *expression) addConstants(call interpreter.InterpretableCall) interpreter.InterpretableV2 {
	var sum types.String
	for _, arg := range call.Args() {
		text, ok := e.constantOf(arg).(types.String)
		if !ok {
			return nil
		}
		sum += text
	}
	return interpreter.NewConstValue(call.ID(), sum)
}

// A matcher tests a text against a compiled pattern.
type matcher func(ctx context.Context, text string) (bool, error)

// meterMatcher builds the call text.matches(pattern) or text.mayMatch(pattern). A pattern that is
// constant is compiled now, so that a mistake in it fails the load.
func meterMatcher(
	call interpreter.InterpretableCall, constant ref.Val, compile func(ref.Val, *budget) (matcher, error),
) (_ interpreter.InterpretableV2, err error) {
	var compiled matcher
	if constant != nil {
		if compiled, err = compile(constant, new(maxMemory)); err != nil {
			return nil, err
		}
	}
	return &meteredCall{call.ID(), call.Args(), func(e *evaluation, args []ref.Val) ref.Val {
		if args[0].Type() != types.StringType {
			return types.NoSuchOverloadErr()
		}
		match := compiled
		if match == nil {
			var err error // evaluations run concurrently, so each needs its own
			if match, err = compile(args[1], &e.memory); err != nil {
				return types.WrapErr(err)
			}
		}
		matched, err := match(e.ctx, asString(args[0]))
		return orError(types.Bool(matched), err)
	}}, nil
}

// compileGlobs compiles a glob or a list of them.
func compileGlobs(source ref.Val, memory *budget) (matcher, error) {
	var all action.Globs
	patterns := slices.Values([]ref.Val{source})
	if source.Type() == types.ListType {
		patterns = elements(source)
	}
	for pattern := range patterns {
		if pattern.Type() != types.StringType {
			return nil, errors.New("a glob must be of the type string")
		}
		globs, err := action.CompileGlobs(asString(pattern))
		if err != nil {
			return nil, err
		}
		if err := memory.spend(len(globs) * perElement * (1 + size(pattern))); err != nil {
			return nil, err
		}
		all = append(all, globs...)
	}
	return func(_ context.Context, path string) (bool, error) { return all.MayMatch(path), nil }, nil
}

func compileRegexp(source ref.Val, _ *budget) (matcher, error) {
	if source.Type() != types.StringType {
		return nil, errors.New("a regular expression must be of the type string")
	}
	p, err := compilePattern(asString(source))
	return func(ctx context.Context, text string) (bool, error) { return p.match(ctx, text), ctx.Err() }, err
}

// A meteredCall is a call whose function can reach the evaluation.
type meteredCall struct {
	id   int64
	args []interpreter.InterpretableV2
	run  func(*evaluation, []ref.Val) ref.Val
}

func (c *meteredCall) ID() int64 { return c.id }

func (c *meteredCall) Eval(a interpreter.Activation) ref.Val { return c.Exec(interpreter.AsFrame(a)) }

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	e := evaluationOf(frame)
	outer := len(e.operands)
	defer func() { e.operands = e.operands[:outer] }()
	for _, arg := range c.args {
		value := arg.Exec(frame)
		if types.IsUnknownOrError(value) {
			return value
		}
		e.operands = append(e.operands, value)
	}
	return types.LabelErrNode(c.id, c.run(e, e.operands[outer:]))
}

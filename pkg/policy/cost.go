package policy

import (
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

// CEL looks at the clock between the turns of a loop. This file covers the rest:
// single calls that can take long or build something large. CEL's own cost limit
// would triple the time of every rule, and charges a call only after it is made.

// A budget is a number of bytes that may still be allocated.
type budget int64

// maxMemory is the budget of one rule.
const maxMemory budget = 64 << 20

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
	"format":  func(args []ref.Val) int { return 4 * (size(args[0]) + weight(args[1], int(maxMemory))) },
	"indexOf": search, "lastIndexOf": search,
	"charAt": asRunes, "substring": asRunes, "lowerAscii": asRunes, "upperAscii": asRunes, "reverse": asRunes, "strings.quote": asRunes,
	overloads.TypeConvertBytes: asRunes,
}

const perElement = 32

func asRunes(args []ref.Val) int { return 5 * size(args[0]) }
func search(args []ref.Val) int  { return size(args[0]) * (4 + size(args[1])/16) }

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

// weight is the size of v with all that it holds, as when it is written out. A
// list can hold one long string many times over. It stops counting past limit.
func weight(v ref.Val, limit int) int {
	container, ok := v.(traits.Iterable)
	if !ok {
		return perElement + size(v)
	}
	total := perElement
	for it := container.Iterator(); total <= limit && it.HasNext() == types.True; {
		element := it.Next()
		total += weight(element, limit-total)
		if object, ok := v.(traits.Mapper); ok {
			total += weight(object.Get(element), limit-total)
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

// meter replaces the calls that need watching as a program is built.
func (e *expression) meter(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := i.(interpreter.InterpretableCall)
	if !ok {
		return i, nil
	}
	switch call.Function() {
	case overloads.Matches:
		return meterMatches(call, e.constantOf(call.Args()[1]))
	case mayMatch:
		return meterMayMatch(call, e.constantOf(call.Args()[1]))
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
		if running.memory -= budget(cost(args)); running.memory < 0 {
			return types.WrapErr(errMemory)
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

func meterMayMatch(call interpreter.InterpretableCall, source ref.Val) (interpreter.InterpretableV2, error) {
	var constant action.Globs
	if source != nil {
		var err error
		if constant, err = compileGlobs(source, new(maxMemory)); err != nil {
			return nil, err
		}
	}
	return &meteredCall{call.ID(), call.Args(), func(e *evaluation, args []ref.Val) ref.Val {
		globs, err := constant, error(nil)
		if globs == nil {
			globs, err = compileGlobs(args[1], &e.memory)
		}
		if args[0].Type() != types.StringType {
			return types.NoSuchOverloadErr()
		}
		return orError(types.Bool(globs.MayMatch(asString(args[0]))), err)
	}}, nil
}

// compileGlobs compiles a glob or a list of them.
func compileGlobs(source ref.Val, memory *budget) (all action.Globs, err error) {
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
		if *memory -= budget(len(globs) * perElement * (1 + size(pattern))); *memory < 0 {
			return nil, errMemory
		}
		all = append(all, globs...)
	}
	return all, nil
}

func meterMatches(call interpreter.InterpretableCall, source ref.Val) (interpreter.InterpretableV2, error) {
	var constant *pattern
	if source != nil {
		var err error
		if constant, err = compilePattern(asString(source)); err != nil {
			return nil, err
		}
	}
	return &meteredCall{call.ID(), call.Args(), func(e *evaluation, args []ref.Val) ref.Val {
		if args[0].Type() != types.StringType || args[1].Type() != types.StringType {
			return types.NoSuchOverloadErr()
		}
		p := constant
		if p == nil {
			var err error
			if p, err = compilePattern(asString(args[1])); err != nil {
				return types.WrapErr(err)
			}
		}
		matched := p.match(e.ctx, asString(args[0]))
		if e.ctx.Err() != nil {
			return types.WrapErr(errTime)
		}
		return types.Bool(matched)
	}}, nil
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
	running, _ := frame.ResolveName(evaluationName)
	e := running.(*evaluation)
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

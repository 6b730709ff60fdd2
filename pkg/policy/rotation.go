package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

// A rule about a key must outlast the key's rotation, so a key also answers to the
// ids of the keys that it succeeds. Each test of agent.key_id, such as a comparison
// or a lookup in a map, is tried with the key's own id and then with the earlier ones.

// A keyTest reports whether the result of a test shows that an id was recognised.
type keyTest func(result ref.Val) bool

func isTrue(result ref.Val) bool  { return result == types.True }
func isFalse(result ref.Val) bool { return result == types.False }

func isFound(result ref.Val) bool {
	if optional, ok := result.(*types.Optional); ok {
		return optional.HasValue()
	}
	return !types.IsError(result)
}

// findKeyTests returns the tests of agent.key_id in e, by the ids of their nodes.
// It also notes whether the value of e holds a key id that is still untested.
func (e *expression) findKeyTests() map[int64]keyTest {
	tests := map[int64]keyTest{}
	for _, use := range e.find(e.isKeyID) {
		node, test := enclosingTest(use)
		if test == nil {
			e.holdsKeyID = true
		} else {
			tests[node.ID()] = test
		}
	}
	return tests
}

func (e *expression) isKeyID(expr ast.NavigableExpr) bool {
	if expr.Kind() == ast.IdentKind {
		variable := e.file.variables[expr.AsIdent()]
		return variable != nil && variable.holdsKeyID
	}
	operands := expr.Children()
	if len(operands) == 0 || !operands[0].Type().IsExactType(objectType[Agent]()) {
		return false
	}
	return expr.AsSelect().FieldName() == "key_id" || slices.Contains(literals(operands...), "key_id")
}

// enclosingTest returns the smallest test around a use of the key id, if there is one.
func enclosingTest(use ast.NavigableExpr) (ast.NavigableExpr, keyTest) {
	for outer, ok := use.Parent(); ok; outer, ok = outer.Parent() {
		switch outer.AsCall().FunctionName() {
		case operators.NotEquals:
			return outer, isFalse
		case operators.Index, operators.OptIndex:
			if outer.Children()[1].ID() == use.ID() {
				return outer, isFound
			}
		default:
			if outer.Type().IsExactType(types.BoolType) {
				return outer, isTrue
			}
		}
	}
	return nil, nil
}

// followRotation returns the decorator that has e try each of a key's ids.
func (e *expression) followRotation() interpreter.InterpretableDecoratorV2 {
	tests := e.findKeyTests()
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		test := tests[node.ID()]
		if test == nil {
			return node, nil
		}
		delete(tests, node.ID()) // CEL decorates a node again when it selects from it
		return &keyTestNode{node, test}, nil
	}
}

// A keyTestNode runs a test with each of a key's ids, until one is recognised.
type keyTestNode struct {
	interpreter.InterpretableV2
	recognised keyTest
}

func (n *keyTestNode) Eval(a interpreter.Activation) ref.Val { return n.Exec(interpreter.AsFrame(a)) }

func (n *keyTestNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	result := n.InterpretableV2.Exec(frame)
	e := evaluationOf(frame)
	if len(e.Agent.Succeeds) == 0 || n.recognised(result) {
		return result
	}
	defer e.setKeyID(e.Agent.KeyID)
	for _, id := range e.Agent.Succeeds {
		e.setKeyID(id)
		other := n.InterpretableV2.Exec(frame)
		if n.recognised(other) {
			return other
		}
		if types.IsError(other) && result.Type() == types.BoolType {
			result = other // the test may have held for this id
		}
	}
	return result
}

// setKeyID changes what rules see as agent.key_id. The evaluation must have its own Input.
func (e *evaluation) setKeyID(id string) {
	e.Agent.KeyID = id
	maps.DeleteFunc(e.derived, func(d derivation, _ ref.Val) bool { return d.holdsKeyID })
}

// counted returns a as buckets and idempotency keys see it, with the key id that
// stays the same at a rotation.
func (a Agent) counted() Agent {
	if id := cmp.Or(a.CountsAs, a.KeyID); id != a.KeyID {
		a.KeyID, a.Succeeds = id, append([]string{a.KeyID}, a.Succeeds...)
	}
	return a
}

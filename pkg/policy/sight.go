package policy

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// A sight is the part of a payload that some expressions can read. The rest,
// which may be large, need not be decoded.
type sight struct {
	members []string
	whole   bool
}

func (s *sight) add(other sight) {
	s.whole = s.whole || other.whole
	for _, name := range other.members {
		if !slices.Contains(s.members, name) {
			s.members = append(s.members, name)
		}
	}
}

// sightOf returns what one mention of the payload reads: a member that it names
// there and then, or else all.
func sightOf(mention ast.NavigableExpr) sight {
	switch use, ok := mention.Parent(); {
	case !ok:
	case use.Kind() == ast.SelectKind:
		return sight{members: []string{use.AsSelect().FieldName()}}
	case use.Kind() == ast.CallKind:
		call := use.AsCall()
		if slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) {
			if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
				return sight{members: []string{string(name)}}
			}
		}
	}
	return sight{whole: true}
}

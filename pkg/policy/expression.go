package policy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	"github.com/google/cel-go/parser"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// An expression is compiled CEL.
type expression struct {
	file    *file
	node    *yamlfile.Node
	ast     *cel.Ast
	program cel.Program
	// reads holds the built-in variables that it reads, also through the file's.
	reads      map[string]bool
	capability bool // caches reads["capability"], which every rule's evaluation asks
	// uses holds the file's variables that it reads, at any remove.
	uses []*expression
	// constant is its value, if it is a literal or a list of literals.
	constant ref.Val
	// holdsKeyID is true if its value is made from agent.key_id, and is no test of it.
	holdsKeyID bool
	// effects holds the effects of commands that it names, also through the file's variables.
	effects []action.Effect
}

// compile returns nil if the expression is absent or has an error. Errors start with owner.
func (f *file) compile(node *yamlfile.Node, owner string) *expression {
	source := node.Text()
	if source == "" {
		return nil
	}
	checked, issues := f.env.Compile(source)
	if issues.Err() != nil {
		// Later errors mostly follow from the first.
		first := issues.Errors()[0]
		offset, _ := common.NewTextSource(source).LocationOffset(first.Location)
		node.At(int(offset)).Errorf("%s: %s", owner, f.explain(first.Message, source))
		return nil
	}
	e := &expression{file: f, node: node, ast: checked, reads: map[string]bool{}}
	var err error
	e.program, err = f.env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.InterruptCheckFrequency(1),
		cel.CustomDecoratorV2(e.meter), cel.CustomDecoratorV2(e.followRotation()))
	if err != nil {
		node.Errorf("%s: %v", owner, err)
		return nil
	}
	varies := func(part ast.NavigableExpr) bool {
		return part.Kind() != ast.LiteralKind && part.Kind() != ast.ListKind
	}
	if len(e.find(varies)) == 0 {
		e.constant, _, _ = e.program.Eval(cel.NoVars())
	}
	for _, ident := range e.find(ast.KindMatcher(ast.IdentKind)) {
		name := strings.TrimPrefix(ident.AsIdent(), ".")
		if name == "payload" {
			f.payloadReads[memberRead(ident)] = true
		}
		if used := f.variables[name]; used != nil {
			maps.Copy(e.reads, used.reads)
			e.use(used)
			e.effects = append(e.effects, used.effects...)
		} else if isGlobal(ident, name) {
			e.reads[name] = true
		}
	}
	e.findEffects()
	e.capability = e.reads["capability"]
	e.lintDivisions(owner)
	return e
}

// wholePayload stands for every member of the payload.
const wholePayload = ""

// memberRead returns the member that one mention of the payload names, or else wholePayload.
func memberRead(mention ast.NavigableExpr) string {
	switch use, ok := mention.Parent(); {
	case !ok:
	case use.Kind() == ast.SelectKind:
		return use.AsSelect().FieldName()
	case slices.Contains(indexOperators, use.AsCall().FunctionName()):
		return asString(use.AsCall().Args()[1].AsLiteral())
	}
	return wholePayload
}

var indexOperators = []string{operators.Index, operators.OptIndex, operators.OptSelect}

// constantOf returns the value of a part of e if that is known at load, else nil.
// So a pattern is compiled once, and checked, also when it is kept in a variable.
func (e *expression) constantOf(part interpreter.InterpretableV2) ref.Val {
	if literal, ok := part.(interpreter.InterpretableConst); ok {
		return literal.Value()
	}
	reference := e.ast.NativeRep().ReferenceMap()[part.ID()]
	if reference != nil && e.file.variables[reference.Name] != nil {
		return e.file.variables[reference.Name].constant
	}
	return nil
}

func (e *expression) use(variable *expression) {
	for _, used := range append([]*expression{variable}, variable.uses...) {
		if !slices.Contains(e.uses, used) {
			e.uses = append(e.uses, used)
		}
	}
}

// compileFor compiles an expression and checks it against the hooks of its rule.
func (f *file) compileFor(node *yamlfile.Node, r *rule) *expression {
	e := f.compile(node, "rule "+r.ID)
	if e != nil {
		e.lint(r)
	}
	return e
}

func (e *expression) find(matcher ast.ExprMatcher) []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(e.ast.NativeRep()), matcher)
}

// place returns where a part of e stands in its file.
func (e *expression) place(part ast.Expr) *yamlfile.Node {
	offsets, _ := e.ast.NativeRep().SourceInfo().GetOffsetRange(part.ID())
	return e.node.At(int(offsets.Start))
}

// isGlobal reports whether expr is the built-in variable name, and not a loop
// variable that hides it.
func isGlobal(expr ast.NavigableExpr, name string) bool {
	_, known := variables[name]
	if !known || expr.Kind() != ast.IdentKind || strings.TrimPrefix(expr.AsIdent(), ".") != name {
		return false
	}
	inner := expr
	for outer, ok := expr.Parent(); ok; outer, ok = outer.Parent() {
		loop, isLoop := outer.AsComprehension(), outer.Kind() == ast.ComprehensionKind
		if isLoop && loop.IterVar() == expr.AsIdent() && loop.IterRange().ID() != inner.ID() {
			return false
		}
		inner = outer
	}
	return true
}

var (
	undeclared     = regexp.MustCompile(`^undeclared reference to '(.*?)'`)
	undefinedField = regexp.MustCompile(`^undefined field '(.*?)'`)
)

// explain adds a remedy to a message of the CEL compiler.
func (f *file) explain(message, source string) string {
	if m := undeclared.FindStringSubmatch(message); m != nil {
		known := slices.Concat(slices.Sorted(maps.Keys(variables)), slices.Sorted(maps.Keys(f.variables)))
		remedy := "put text in quotes, or use one of " + strings.Join(known, ", ")
		if strings.Contains(source, m[1]+"(") {
			known = slices.Sorted(maps.Keys(f.env.Functions()))
			known = append(known, "all", "exists", "exists_one", "filter", "has", "map")
			remedy = "docs/policy.md lists the functions"
		}
		if nearest, ok := yamlfile.Nearest(m[1], known); ok {
			remedy = fmt.Sprintf("did you mean %q?", nearest)
		}
		return fmt.Sprintf("unknown variable or function %q; %s", m[1], remedy)
	}
	if m := undefinedField.FindStringSubmatch(message); m != nil {
		if nearest, ok := yamlfile.Nearest(m[1], fieldNames()); ok && nearest != m[1] {
			return fmt.Sprintf("unknown field %q; did you mean %q?", m[1], nearest)
		}
		return fmt.Sprintf("unknown field %q; `guardian policy eval` shows the fields of each variable", m[1])
	}
	if strings.Contains(message, "token recognition error") {
		return message + "; look for typographic quotes, a no-break space, or text that lacks its quotes"
	}
	return strings.Replace(message, "found no matching overload for", "type error: there is no", 1)
}

// A failure says why an expression has no value. It quotes the policy, and
// never the step: CEL's own messages may hold an argument.
type failure string

func (f failure) Error() string { return string(f) }

const (
	errTime   failure = "it ran out of time"
	errMemory failure = "it ran out of memory"
	errSize   failure = "the call is too long or too deeply nested to analyse in full"
)

// describe turns an error of CEL into a failure.
func (e *expression) describe(err error) failure {
	if known, ok := errors.AsType[failure](err); ok {
		return known
	}
	part := "a part of it"
	if labelled, ok := errors.AsType[*types.Err](err); ok {
		for _, expr := range e.find(func(x ast.NavigableExpr) bool { return x.ID() == labelled.NodeID() }) {
			if text, err := parser.Unparse(expr, e.ast.NativeRep().SourceInfo()); err == nil {
				part = fmt.Sprintf("`%.200s`", text)
			}
		}
	}
	switch message := err.Error(); {
	case strings.HasPrefix(message, "no such key"), strings.HasPrefix(message, "index out of"):
		return failure(part + " is missing")
	case strings.Contains(message, "no such overload"), strings.Contains(message, "type"):
		return failure(part + " has a value of the wrong type")
	}
	return failure(part + " cannot be computed")
}

package policy

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

const mayMatch = "mayMatch"

// baseEnv is the language of rules: CEL with our variables and functions.
var baseEnv = sync.OnceValue(func() *cel.Env {
	native := []any{ext.ParseStructTags(true)}
	for _, object := range objects {
		native = append(native, object)
	}
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		ext.NativeTypes(native...),
		ext.Strings(),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),

		relation("within", action.Within),
		relation("mayBeWithin", action.MayBeWithin),
		relation("mayHold", action.MayHold),
		relation(mayMatch, nil), // meter supplies it
		relation("inDomain", inDomain),
		cel.Function("hasSecret", cel.MemberOverload("string_hasSecret", []*cel.Type{cel.StringType}, cel.BoolType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return types.Bool(secret.Find(asString(text)) != nil) }))),
		declareOf,
	}
	for name, v := range variables {
		options = append(options, cel.Variable(name, v.kind))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // nothing above depends on input
	}
	return env
})

func asString(v ref.Val) string {
	text, _ := v.(types.String)
	return string(text)
}

// relation declares text.name(other), which also takes a list of others and
// then holds if it does for any.
func relation(name string, holds func(text, other string) bool) cel.EnvOption {
	forOne := func(text, other ref.Val) ref.Val {
		if other.Type() != types.StringType {
			return types.NoSuchOverloadErr()
		}
		return types.Bool(holds(asString(text), asString(other)))
	}
	forAny := func(text, others ref.Val) ref.Val {
		for other := range elements(others) {
			if result := forOne(text, other); result != types.False {
				return result
			}
		}
		return types.False
	}
	one, many := []*cel.Type{cel.StringType, cel.StringType}, []*cel.Type{cel.StringType, stringList}
	return cel.Function(name,
		cel.MemberOverload("string_"+name, one, cel.BoolType, cel.BinaryBinding(forOne)),
		cel.MemberOverload("string_"+name+"_any", many, cel.BoolType, cel.BinaryBinding(forAny)))
}

func inDomain(host, domain string) bool {
	normal := func(name string) string { return "." + strings.ToLower(strings.Trim(name, ".")) }
	return host != "" && strings.HasSuffix(normal(host), normal(domain))
}

// declareOf declares calls.of(glob).
func declareOf(env *cel.Env) (*cel.Env, error) {
	adapter, operands := env.CELTypeAdapter(), []*cel.Type{objectType[Calls](), cel.StringType}
	return cel.Function("of", cel.MemberOverload("calls_of", operands, objectType[Count](),
		cel.BinaryBinding(func(receiver, glob ref.Val) ref.Val {
			calls, _ := receiver.Value().(Calls)
			if sum, known := calls.of(asString(glob)); known {
				return adapter.NativeToValue(sum)
			}
			return types.WrapErr(failure("the session has called too many different tools to count each"))
		})))(env)
}

func (c Calls) of(glob string) (sum Count, known bool) {
	if isLiteral(glob) {
		sum, known = c.ByTool[glob]
		return sum, known || !c.Partial
	}
	for name, count := range c.ByTool {
		if matchGlob(glob, name) {
			sum.Allowed += count.Allowed
			sum.Denied += count.Denied
		}
	}
	return sum, !c.Partial
}

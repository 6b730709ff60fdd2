package policy

import (
	"reflect"
	"slices"

	"github.com/google/cel-go/cel"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
	"github.com/guardian/guardian/pkg/provenance"
)

// A variable is something that rules can read. It is computed when one does.
type variable struct {
	kind    *cel.Type
	hooks   []acs.Hook // those that have it; nil for all
	compute func(*evaluation) (any, error)
}

type tool struct {
	Name     string `cel:"name"`
	Provider string `cel:"provider"`
	Version  string `cel:"version"`
}

// objects are the Go types that rules see, field by field.
var objects = []reflect.Type{
	reflect.TypeFor[Agent](), reflect.TypeFor[User](), reflect.TypeFor[Session](), reflect.TypeFor[Calls](),
	reflect.TypeFor[Count](), reflect.TypeFor[Guardian](), reflect.TypeFor[tool](),
	reflect.TypeFor[action.Command](), reflect.TypeFor[action.Path](), reflect.TypeFor[action.URL](),
	reflect.TypeFor[Intent](), reflect.TypeFor[Capability](), reflect.TypeFor[provenance.Trace](),
	reflect.TypeFor[action.Edit](), reflect.TypeFor[Inventory](), reflect.TypeFor[Component](),
}

func objectType[T any]() *cel.Type { return cel.ObjectType(reflect.TypeFor[T]().String()) }

func fieldNames() (names []string) {
	for _, object := range objects {
		for field := range object.Fields() {
			names = append(names, field.Tag.Get("cel"))
		}
	}
	return names
}

var (
	jsonObject = cel.MapType(cel.StringType, cel.DynType)
	traceMap   = cel.MapType(cel.StringType, objectType[provenance.Trace]())
	stringList = cel.ListType(cel.StringType)

	atCalls = []acs.Hook{acs.ToolCallRequest}
	atTools = []acs.Hook{acs.ToolCallRequest, acs.ToolCallResult}
)

var variables = map[string]variable{
	"hook":     {cel.StringType, nil, given(func(in *Input) string { return string(in.Step.Hook) })},
	"method":   {cel.StringType, nil, given(func(in *Input) string { return in.Method })},
	"now":      {cel.TimestampType, nil, func(e *evaluation) (any, error) { return e.Now.UTC(), nil }},
	"agent":    {objectType[Agent](), nil, given(func(in *Input) *Agent { return &in.Agent })},
	"user":     {objectType[User](), nil, given(func(in *Input) *User { return &in.User })},
	"session":  {objectType[Session](), nil, given(func(in *Input) *Session { return &in.Session })},
	"guardian": {objectType[Guardian](), nil, given(func(in *Input) *Guardian { return &in.Guardian })},
	"findings": {stringList, nil, func(e *evaluation) (any, error) { return e.findings(), nil }},
	"payload":  {jsonObject, nil, (*evaluation).payload},
	"texts":    {stringList, nil, given(texts)},

	"has_secret": {cel.BoolType, nil, (*evaluation).hasSecret},

	"tool": {objectType[tool](), atTools, given(func(in *Input) *tool { return (*tool)(&in.Step.Tool) })},
	"args": {jsonObject, atCalls, func(e *evaluation) (any, error) { return e.arguments() }},

	"edit": {objectType[action.Edit](), atCalls, func(e *evaluation) (any, error) {
		args, err := e.arguments()
		return new(action.ReadEdit(args)), err
	}},

	"capability":   {cel.StringType, atCalls, func(e *evaluation) (any, error) { return e.capability, nil }},
	"capabilities": analysed(cel.StringType, func(a *action.Action) any { return a.Capabilities }),
	"commands":     analysed(objectType[action.Command](), func(a *action.Action) any { return a.Commands }),
	"paths":        analysed(objectType[action.Path](), func(a *action.Action) any { return a.Paths }),
	"urls":         analysed(objectType[action.URL](), func(a *action.Action) any { return a.URLs }),

	"effect":     {cel.StringType, atCalls, func(e *evaluation) (any, error) { return e.effect() }},
	"provenance": {traceMap, atCalls, func(e *evaluation) (any, error) { return e.traces() }},
}

func given[T any](get func(*Input) T) func(*evaluation) (any, error) {
	return func(e *evaluation) (any, error) { return get(e.Input), nil }
}

// analysed declares a list that comes from the analysis of a tool call.
func analysed(element *cel.Type, get func(*action.Action) any) variable {
	return variable{cel.ListType(element), atCalls, func(e *evaluation) (any, error) {
		a, err := e.action()
		return get(a), err
	}}
}

func texts(in *Input) []string {
	all := make([]string, 0, len(in.Step.Fields))
	for _, field := range in.Step.Fields {
		all = slices.AppendSeq(all, field.Value.Strings())
	}
	return all
}

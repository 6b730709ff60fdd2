package policy

import (
	"context"
	"reflect"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// Facts returns every variable that rules can read for a step, as JSON under
// the names that rules use. One that cannot be computed is null.
func (s *Set) Facts(ctx context.Context, in *Input) (acs.Value, error) {
	readsAll := *s
	readsAll.payloadReads = map[string]bool{wholePayload: true}
	e := readsAll.start(ctx, in)
	defer e.frame.Close()
	if in.Step.Hook == acs.ToolCallRequest {
		e.capability, _ = e.summary()
	}
	facts := map[string]any{}
	for name, v := range variables {
		if v.hooks == nil || slices.Contains(v.hooks, in.Step.Hook) {
			facts[name] = nil
			if value, err := v.compute(e); err == nil {
				facts[name] = plain(reflect.ValueOf(value))
			}
		}
	}
	return acs.Marshal(facts)
}

// plain turns the objects in v into maps, by their cel tags.
func plain(v reflect.Value) any {
	v = reflect.Indirect(v)
	switch {
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	case v.Kind() == reflect.Map && slices.Contains(objects, v.Type().Elem()):
		object := map[string]any{}
		for name, value := range v.Seq2() {
			object[name.String()] = plain(value)
		}
		return object
	case slices.Contains(objects, v.Type()):
		object := map[string]any{}
		for field, value := range v.Fields() {
			if name := field.Tag.Get("cel"); name != "-" {
				object[name] = plain(value)
			}
		}
		return object
	}
	return v.Interface()
}

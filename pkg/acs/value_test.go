package acs_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gowebpki/jcs"
	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/acs"
)

// The model of a Value is what encoding/json decodes, and gowebpki/jcs gives
// its canonical form.

// texts favours what could mislead a scanner, and the runes that UTF-8 and
// UTF-16 put in different orders.
var texts = rapid.OneOf(
	rapid.StringOfN(rapid.RuneFrom([]rune("\\\\\"\":,{}[]/~ a\n\x00\x7f\u2028\ufffd\ufb33😀")), 0, 4, -1),
	rapid.StringN(0, 8, -1),
)

func models(depth int) *rapid.Generator[any] {
	leaves := rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64().AsAny(), texts.AsAny())
	if depth == 0 {
		return leaves
	}
	inner := models(depth - 1)
	return rapid.OneOf(rapid.MapOfN(texts, inner, 0, 4).AsAny(), rapid.SliceOfN(inner, 0, 4).AsAny(), leaves)
}

var (
	anyModel    = models(3)
	objectModel = rapid.MapOfN(texts, models(2), 0, 6)
)

// TestMain gives the properties the same inputs in every run. To try others:
//
//	go test -rapid.seed=0 -rapid.checks=10000
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func fromModel(model any) acs.Value { return value(string(must(json.Marshal(model)))) }

func wantModel(t *rapid.T, got acs.Value, model any) {
	t.Helper()
	// jcs wants an array or an object at the top.
	if want := must(jcs.Transform(must(json.Marshal([]any{model})))); "["+got.String()+"]" != string(want) {
		t.Fatalf("got [%s], want %s", got, want)
	}
}

// spell writes a model as JSON in one of its many spellings.
func spell(t *rapid.T, model any) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var parts []string
	switch model := model.(type) {
	case map[string]any:
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(model))).Draw(t, "order") {
			parts = append(parts, spell(t, name)+space+":"+spell(t, model[name]))
		}
		return "{" + space + strings.Join(parts, ","+space) + "}"
	case []any:
		for _, element := range model {
			parts = append(parts, spell(t, element))
		}
		return "[" + strings.Join(parts, space+",") + space + "]"
	case float64:
		if rapid.Bool().Draw(t, "exponent") {
			return strconv.FormatFloat(model, 'E', 18, 64)
		}
	case string:
		if rapid.Bool().Draw(t, "escaped") {
			for _, unit := range utf16.Encode([]rune(model)) {
				parts = append(parts, fmt.Sprintf(`\u%04X`, unit))
			}
			return `"` + strings.Join(parts, "") + `"`
		}
	}
	return space + string(must(json.Marshal(model)))
}

func TestCanonicalForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyModel.Draw(t, "model")
		wantModel(t, value(spell(t, model)), model)
		wantModel(t, must(acs.Marshal(model)), model)
	})
}

// wantReads compares each way of reading v, at every depth, with its model.
func wantReads(t *rapid.T, v acs.Value, model any) {
	wantModel(t, v, model)
	object, _ := model.(map[string]any)
	array, _ := model.([]any)
	text, _ := model.(string)
	number, _ := model.(float64)
	kind := map[reflect.Kind]acs.Kind{
		reflect.Invalid: acs.Null, reflect.Bool: acs.Bool, reflect.Float64: acs.Number,
		reflect.String: acs.String, reflect.Slice: acs.Array, reflect.Map: acs.Object,
	}[reflect.ValueOf(model).Kind()]
	members, elements := maps.Collect(v.Members()), maps.Collect(v.Elements())
	if v.Kind() != kind || v.Text() != text || v.Float() != number || len(members) != len(object) || len(elements) != len(array) {
		t.Fatalf("%s reads as %s, %q, %v, %v, %v", v, v.Kind(), v.Text(), v.Float(), members, elements)
	}
	wantModel(t, v, v.Any())
	if got := v.Get("no such name", "a"); !got.IsZero() {
		t.Fatalf("found %s in %s", got, v)
	}
	for name, member := range members {
		wantModel(t, v.Get(name), object[name])
		for inner, want := range member.Members() {
			wantModel(t, v.Get(name, inner), want.Any())
		}
		wantReads(t, member, object[name])
	}
	for i, element := range elements {
		wantReads(t, element, array[i])
	}
}

func TestValueReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyModel.Draw(t, "model")
		wantReads(t, fromModel(model), model)
	})
}

func TestValueWith(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := objectModel.Draw(t, "model")
		v := fromModel(model)
		for range 4 {
			name := rapid.SampledFrom(append(slices.Sorted(maps.Keys(model)), texts.Draw(t, "new"))).Draw(t, "name")
			if rapid.Bool().Draw(t, "remove") {
				delete(model, name)
				v = v.With(name, acs.Value{})
			} else {
				model[name] = anyModel.Draw(t, "member")
				v = v.With(name, fromModel(model[name]))
			}
			wantModel(t, v, model)
		}
	})
}

// rewrite is the model of Value.Rewrite. It also collects every string.
func rewrite(model any, edit func(string) string, seen *[]string) any {
	switch model := model.(type) {
	case string:
		*seen = append(*seen, model)
		return edit(model)
	case []any:
		for i := range model {
			model[i] = rewrite(model[i], edit, seen)
		}
	case map[string]any:
		for name := range model {
			*seen = append(*seen, name)
			model[name] = rewrite(model[name], edit, seen)
		}
	}
	return model
}

func TestValueStringsAndRewrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, suffix := fromModel(anyModel.Draw(t, "model")), texts.Draw(t, "suffix")
		edit := func(s string) string { return s + strings.Repeat(suffix, len(s)%2) }
		var seen []string
		wantModel(t, v.Rewrite(edit), rewrite(v.Any(), edit, &seen))
		slices.Sort(seen)
		if got := slices.Sorted(v.Strings()); !slices.Equal(got, seen) {
			t.Fatalf("got the strings %q, want %q", got, seen)
		}
	})
}

func TestValueEdges(t *testing.T) {
	var absent acs.Value
	one := value("1")
	for _, tt := range []struct{ got, want any }{
		{absent.Kind(), acs.Absent},
		{absent.Any(), nil},
		{absent.Get("a").Rewrite(strings.ToUpper), absent},
		{one.Get(), one},
		{value("[2]").With("a", one), value(`{"a":1}`)},
		{value(`{"\ufb33":1}`).With("😀", one), value(`{"😀":1,"\ufb33":1}`)},
		{acs.Quote("a\xff"), value(`"a\ufffd"`)},
		{value(`{"\ufffd":0}`).With("\xff", one), value(`{"\ufffd":1}`)},
	} {
		if tt.got != tt.want {
			t.Errorf("got %v, want %v", tt.got, tt.want)
		}
	}
}

func TestValueInAStruct(t *testing.T) {
	var holder struct{ V acs.Value }
	if err := json.Unmarshal([]byte(`{"V":{"b":1.0, "a":2}}`), &holder); err != nil || holder.V.String() != `{"a":2,"b":1}` {
		t.Errorf("got %s, %v", holder.V, err)
	}
	wantRefusal(t, json.Unmarshal([]byte(`{"V":{"a":1,"a":2}}`), &holder), acs.CodeParseError, "duplicate")
}

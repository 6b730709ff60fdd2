package policy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/guardian/guardian/pkg/acs"
)

// decode turns JSON into maps and slices, with whole numbers as ints and strings
// as S. Those of CEL's own type are not converted each time that a rule reads one.
// A few bytes of JSON can cost hundreds as a map, so it counts what it builds.
func decode[S ~string](v acs.Value) (any, error) {
	if v.IsZero() {
		return nil, nil
	}
	d := decoder[S]{v.String(), maxMemory}
	value := d.value()
	if d.memory < 0 {
		return nil, errMemory
	}
	return value, nil
}

// decodeMembers is decode for the named members of an object.
func decodeMembers[S ~string](v acs.Value, names []string) (any, error) {
	d, object := decoder[S]{memory: maxMemory}, map[string]any{}
	for _, name := range names {
		if d.rest = v.Get(name).String(); d.rest != "" {
			object[name] = d.value()
		}
		if d.memory < 0 {
			return nil, errMemory
		}
	}
	return object, nil
}

// A decoder reads canonical JSON, which is valid and has no white space.
type decoder[S ~string] struct {
	rest   string
	memory budget
}

func (d *decoder[S]) value() any {
	const perValue, perMap = 48, 320
	d.memory -= perValue
	switch d.rest[0] {
	case '"':
		return S(d.text())
	case '[':
		list := []any{}
		for d.more() {
			list = append(list, d.value())
		}
		return list
	case '{':
		if literal := d.bigNumber(); literal != "" {
			return number(literal)
		}
		d.memory -= perMap
		object := map[string]any{}
		for d.more() {
			name := d.text()
			d.rest, d.memory = d.rest[len(":"):], d.memory-perValue
			object[name] = d.value()
		}
		return object
	}
	word := d.rest
	if end := strings.IndexAny(word, ",]}"); end >= 0 {
		word = word[:end]
	}
	switch d.rest = d.rest[len(word):]; word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	}
	return number(word)
}

// bigNumber passes an [acs.BigNumber] and returns its number, if one comes next.
func (d *decoder[S]) bigNumber() string {
	const start = `{"` + acs.BigNumberMember + `":"`
	rest, ok := strings.CutPrefix(d.rest, start)
	if !ok {
		return ""
	}
	literal, rest, _ := strings.Cut(rest, `"`)
	if !strings.HasPrefix(rest, "}") || acs.BigNumber(literal).BigNumber() == "" {
		return ""
	}
	d.rest = rest[1:]
	return literal
}

// number reads an integer digit for digit if 64 bits hold it, and all else as a double.
func number(literal string) any {
	if !strings.ContainsAny(literal, ".eE") {
		if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(literal, 10, 64); err == nil {
			return n
		}
	}
	f, _ := strconv.ParseFloat(literal, 64) // infinite if it is too large
	return f
}

// more passes a bracket or a comma, and reports whether a value follows.
func (d *decoder[S]) more() bool {
	if d.memory < 0 {
		return false
	}
	if strings.HasPrefix(d.rest, "[]") || strings.HasPrefix(d.rest, "{}") {
		d.rest = d.rest[1:]
	}
	mark := d.rest[0]
	d.rest = d.rest[1:]
	return mark != ']' && mark != '}'
}

func (d *decoder[S]) text() string {
	text, rest, _ := strings.Cut(d.rest[1:], `"`)
	if strings.IndexByte(text, '\\') < 0 {
		d.rest = rest
		return text
	}
	end := 1
	for ; d.rest[end] != '"'; end++ {
		if d.rest[end] == '\\' {
			end++
		}
	}
	unquoted, _ := jsontext.AppendUnquote(make([]byte, 0, end), d.rest[:end+1])
	d.rest = d.rest[end+1:]
	return string(unquoted)
}

// withBigNumbers returns v with each integer that a double would round as an
// [acs.BigNumber]. CEL's own conversion to JSON would make a string of it.
func withBigNumbers(v ref.Val) ref.Val {
	switch v := v.(type) {
	case types.Int, types.Uint:
		literal := fmt.Sprint(v.Value())
		exact, err := acs.Parse([]byte(literal))
		if err == nil {
			return types.Double(exact.Float())
		}
		return types.NewStringStringMap(types.DefaultTypeAdapter, map[string]string{acs.BigNumberMember: literal})
	case traits.Lister:
		var list []ref.Val
		for element := range elements(v) {
			list = append(list, withBigNumbers(element))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, list)
	case traits.Mapper:
		members := map[ref.Val]ref.Val{}
		for names := v.Iterator(); names.HasNext() == types.True; {
			name := names.Next()
			members[name] = withBigNumbers(v.Get(name))
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	}
	return v
}

package policy

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/guardian/guardian/pkg/acs"
)

// decode turns JSON into maps and slices, with whole numbers as ints and strings as S. CEL's
// own string type saves a conversion each time that a rule reads one. What it builds is charged
// to memory, because a few bytes of JSON can cost hundreds as a map.
func decode[S ~string](v acs.Value, memory *budget) (any, error) {
	if v.IsZero() {
		return nil, nil
	}
	// Canonical JSON has no duplicate names, so the decoder need not look for them.
	in := jsontext.NewDecoder(bytes.NewBuffer(v.Bytes()), jsontext.AllowDuplicateNames(true))
	return decodeNext[S](in, memory)
}

func decodeNext[S ~string](in *jsontext.Decoder, memory *budget) (any, error) {
	const perValue, perMap = 48, 320
	token, err := in.ReadToken()
	if err = cmp.Or(err, memory.spend(perValue)); err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return S(token.String()), nil
	case '0':
		return number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		list := []any{}
		for in.PeekKind() != ']' {
			element, err := decodeNext[S](in, memory)
			if err != nil {
				return nil, err
			}
			list = append(list, element)
		}
		_, err = in.ReadToken()
		return list, err
	case '{':
		object := map[string]any{}
		for token, err = in.ReadToken(); token.Kind() == '"'; token, err = in.ReadToken() {
			name := token.String()
			object[name], err = decodeNext[S](in, memory)
			if err = cmp.Or(err, memory.spend(perValue)); err != nil {
				return nil, err
			}
		}
		literal, isText := object[acs.BigNumberMember].(S)
		if isText && len(object) == 1 && acs.BigNumber(string(literal)).BigNumber() != "" {
			return number(string(literal)), err
		}
		return object, cmp.Or(err, memory.spend(perMap))
	}
	return nil, nil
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

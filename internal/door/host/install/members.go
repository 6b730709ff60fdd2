package install

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// members are those of a JSON object, in the order and spelling that a person gave them.
type members []member

type member struct {
	name  string
	value jsontext.Value
}

// decodeMembers reads an object. No text at all counts as an empty one.
func decodeMembers(text []byte) (all members, err error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var whole jsontext.Value
	if err := json.Unmarshal(text, &whole); err != nil {
		return nil, err
	} else if whole.Kind() != '{' {
		return nil, errors.New("an object is expected")
	}
	// The text is valid, so reading it again cannot fail.
	in := jsontext.NewDecoder(bytes.NewBuffer(whole))
	for _, _ = in.ReadToken(); in.PeekKind() == '"'; {
		token, _ := in.ReadToken()
		name := token.String()
		value, _ := in.ReadValue()
		all = append(all, member{name, value.Clone()})
	}
	return all, nil
}

func (all members) names() (names []string) {
	for _, m := range all {
		names = append(names, m.name)
	}
	return names
}

func (all members) get(name string) jsontext.Value {
	if i := slices.Index(all.names(), name); i >= 0 {
		return all[i].value
	}
	return nil
}

// set adds or replaces a member, or with a nil value removes it.
func (all *members) set(name string, value jsontext.Value) {
	if i := slices.Index(all.names(), name); i >= 0 && value == nil {
		*all = slices.Delete(*all, i, i+1)
	} else if i >= 0 {
		(*all)[i].value = value
	} else if value != nil {
		*all = append(*all, member{name, value})
	}
}

func (all members) encode() jsontext.Value {
	var pairs [][]byte
	for _, m := range all {
		name, _ := jsontext.AppendQuote(nil, m.name) // it was read as valid UTF-8
		pairs = append(pairs, slices.Concat(name, []byte(":"), m.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}"))
}

func decodeList(text jsontext.Value) (list []jsontext.Value, err error) {
	if text != nil {
		err = json.Unmarshal(text, &list)
	}
	return list, err
}

// encodeList returns nil for an empty list.
func encodeList(list []jsontext.Value) jsontext.Value {
	if len(list) == 0 {
		return nil
	}
	text, _ := json.Marshal(list, jsontext.PreserveRawStrings(true)) // each element is valid
	return text
}

func decodeHandler(text jsontext.Value) (x handler) {
	_ = json.Unmarshal(text, &x) // what does not fit is someone else's
	return x
}

func same(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}

// indentOf returns the white space before the first member of a file.
func indentOf(text []byte) string {
	_, rest, _ := bytes.Cut(text, []byte("\n"))
	if n := len(rest) - len(bytes.TrimLeft(rest, " \t")); n > 0 {
		return string(rest[:n])
	}
	return "  "
}

package install

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// checkObject returns an error unless text is a strict JSON object, or is empty.
func checkObject(text jsontext.Value) error {
	if len(text) == 0 {
		return nil
	}
	if err := json.Unmarshal(text, new(jsontext.Value)); err != nil {
		return err
	}
	if text.Kind() != '{' {
		return errors.New("an object is expected")
	}
	return nil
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

func sameJSON(a, b jsontext.Value) bool {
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

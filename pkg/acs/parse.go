package acs

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply [Parse] lets objects and arrays nest.
const MaxDepth = 128

// Parse reads one JSON text and puts it in the canonical form of RFC 8785.
//
// It refuses whatever would let two different texts share that form, and so a
// signature: a repeated member, invalid UTF-8, a lone surrogate, a number that
// overflows a double, and an integer that a double would round.
//
// The error is an [*Error], and never quotes the input's values.
func Parse(data []byte) (Value, error) {
	if err := scan(data); err != nil {
		return Value{}, err
	}
	return canonicalize(bytes.Clone(data))
}

// Marshal returns the canonical JSON form of v.
func Marshal(v any) (Value, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return Value{}, err
	}
	if err := scan(data); err != nil {
		return Value{}, err
	}
	return canonicalize(data)
}

func canonicalize(text jsontext.Value) (Value, error) {
	if err := text.Canonicalize(); err != nil {
		return Value{}, syntaxError(err)
	}
	return Value{string(text)}, nil
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// scan checks what Canonicalize lets through: depth and numbers. It leaves
// repeated members and trailing data to Canonicalize.
func scan(data []byte) error {
	if bytes.HasPrefix(data, []byte("\uFEFF")) {
		return Errorf(CodeParseError, "invalid_json", "the text starts with a byte order mark; send plain UTF-8")
	}
	dec := decoders.Get().(*jsontext.Decoder)
	defer func() {
		dec.Reset(bytes.NewBuffer(nil))
		decoders.Put(dec)
	}()
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for {
		token, err := dec.ReadToken()
		switch {
		case err != nil:
			return syntaxError(err)
		case dec.StackDepth() > MaxDepth:
			return Errorf(CodeInvalidRequest, "too_deep", "JSON nests more than %d levels deep; flatten it", MaxDepth)
		case token.Kind() == '0' && !fitsDouble(token):
			return Errorf(CodeParseError, "invalid_json",
				"the number that ends at byte %d does not fit a double; send it as a string", dec.InputOffset())
		case dec.StackDepth() == 0:
			return nil
		}
	}
}

func fitsDouble(number jsontext.Token) bool {
	f, err := number.Float()
	if err != nil {
		return false
	}
	if -1<<53 < f && f < 1<<53 {
		return true
	}
	literal := []byte(number.String())
	return bytes.ContainsAny(literal, ".eE") || bytes.Equal(literal, jsontext.AppendFloat(nil, f, 64))
}

// syntaxError names the kind of fault and its place. The decoder's own message
// is not used, as it quotes up to twelve bytes of what may be a secret.
func syntaxError(err error) *Error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok { // io.EOF
		return Errorf(CodeParseError, "invalid_json", "not strict JSON: the text is empty")
	}
	fault := "a syntax error"
	for _, known := range []string{
		"duplicate object member name", "unexpected EOF",
		"invalid UTF-8", "invalid surrogate pair", "invalid escape sequence", "invalid character",
	} {
		if strings.HasPrefix(syntax.Err.Error(), known) {
			fault = known
		}
	}
	return Errorf(CodeParseError, "invalid_json", "not strict JSON: %s at byte %d", fault, syntax.ByteOffset)
}

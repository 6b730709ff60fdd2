package acs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/guardian/guardian/pkg/acs"
)

// FuzzRequest takes bytes as far as a server would.
func FuzzRequest(f *testing.F) {
	for _, tt := range accepted {
		f.Add([]byte(tt.input))
	}
	for _, tt := range refused {
		f.Add([]byte(tt.input))
	}
	for hook, payload := range fullPayloads {
		f.Add(request(hook.Method(), value(payload)).Envelope.Bytes())
	}
	for _, tt := range wrapped {
		f.Add(request("protocols/MCP/"+tt.method, value(`{"jsonrpc":"2.0",`+tt.members+`}`)).Envelope.Bytes())
	}
	f.Add(request(acs.MethodHello, value(fullHello)).Envelope.Bytes())

	f.Fuzz(func(t *testing.T, input []byte) {
		// Whatever fails must fail as a refusal that can be sent.
		passed := func(_ any, err error) bool {
			if refusal, ok := errors.AsType[*acs.Error](err); ok {
				must(acs.Respond(acs.Value{}, refusal))
			} else if err != nil {
				t.Fatalf("not a refusal: %v", err)
			}
			return err == nil
		}

		original := bytes.Clone(input)
		v, err := acs.Parse(input)
		if !bytes.Equal(input, original) {
			t.Fatal("Parse changed its input")
		}
		overLimit := err != nil && !strings.Contains(err.Error(), "not strict JSON")
		if strict := jsontext.Value(input).IsValid(); strict != (err == nil) && !overLimit {
			t.Fatalf("Parse gives %v, but jsontext gives valid = %t", err, strict)
		}
		if !passed(v, err) {
			return
		}
		if again, err := acs.Parse(v.Bytes()); again != v || !json.Valid(input) {
			t.Fatalf("%s parses again as %s, %v", v, again, err)
		}
		if want, err := jcs.Transform([]byte("[" + string(input) + "]")); string(want) != "["+v.String()+"]" {
			t.Fatalf("got [%s], but jcs gives %s, %v", v, want, err)
		}
		passed(nil, key.Verify(v, sessionID))
		if signed := must(key.Sign(v, sessionID)); key.Verify(signed, sessionID) != nil {
			t.Fatalf("%s does not verify", signed)
		}

		req, err := acs.ParseRequest(v)
		if !passed(req, err) {
			return
		}
		passed(req.Hello())
		passed(req.Ping(time.Time{}))
		if step, err := req.Step(); passed(step, err) {
			fieldsOf(t, step)
			if value(step.Arguments.String()) != step.Arguments {
				t.Fatalf("the arguments %s are not canonical", step.Arguments)
			}
		}
	})
}

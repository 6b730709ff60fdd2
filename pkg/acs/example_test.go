package acs_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

func ExampleClient() {
	guardian := serve(edited()) // a stand-in that allows everything
	client := &acs.Client{URL: guardian.URL, Key: key, AgentID: "coder"}

	ctx := context.Background()
	session, err := client.Open(ctx, "", acs.ClientHello{})
	if err != nil {
		log.Fatal(err)
	}
	call := acs.ToolCall("Bash", map[string]any{"command": "ls"})
	result, err := session.Step(ctx, acs.ToolCallRequest, call)
	fmt.Println(result.Decision, err)

	// Without an answer, the result is a denial.
	guardian.Close()
	result, err = session.Step(ctx, acs.ToolCallRequest, call)
	fmt.Println(result.Decision, result.ReasonCodes, err != nil)
	// Output:
	// allow <nil>
	// deny [decision_failure] true
}

// An agent asks about a tool call, and runs it only as the Guardian has modified it.
func ExampleConnection() {
	// This stand-in has lost the session at the first step, and then caps the limit.
	standIn := &script{replies: []reply{
		refusing(acs.CodeCapabilityNotNegotiated, "no_handshake"),
		modifying(`{"parameter_overrides":{"limit":100}}`),
	}}
	server := serve(standIn.reply)
	defer server.Close()

	ctx := context.Background()
	guardian := &acs.Connection{Connect: func() (*acs.Client, error) {
		return &acs.Client{URL: server.URL, Key: key, AgentID: "analyst"}, nil
	}}
	defer guardian.Close(ctx)

	arguments, err := acs.ReadDocument([]byte(`{"table":"orders","limit":50000}`)) // from the model
	if err != nil {
		log.Fatal(err)
	}
	result, err := guardian.Step(ctx, acs.ToolCallRequest, arguments.ToolCall("query"))
	if result.Decision == acs.Modify {
		arguments, err = result.Modifications.ApplyToArguments(arguments)
	}
	if err != nil || result.Decision != acs.Allow && result.Decision != acs.Modify {
		fmt.Println("blocked:", result.Reasoning, err)
		return
	}
	fmt.Printf("run query %s\n", arguments.JSON)
	// Output:
	// run query {"table":"orders","limit":100}
}

// A server reads a step, and signs its decision.
func ExampleRequest_Step() {
	body := signedCall("Bash", map[string]any{"command": "ls"}) // as an agent sent it

	envelope, err := acs.Parse(body)
	if err != nil {
		log.Fatal(err)
	}
	req, err := acs.ParseRequest(envelope)
	if err != nil {
		log.Fatal(err)
	}
	if err := key.Verify(envelope, req.SessionID); err != nil {
		log.Fatal(err)
	}
	step, err := req.Step()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(step.Hook, step.Tool.Name, step.Arguments)

	answer, err := acs.Respond(req.ID, req.Result(acs.Allow))
	if err != nil {
		log.Fatal(err)
	}
	answer, _ = key.Sign(answer, req.SessionID)
	fmt.Println(answer.Get("result", "decision"), answer.Get("result", "signature", "key_id"))
	// Output:
	// toolCallRequest Bash {"command":"ls"}
	// "allow" "k1"
}

func ExampleKey_Verify() {
	key, err := acs.NewHMACKey("2026-10", []byte("32 random bytes or more, not these"))
	if err != nil {
		log.Fatal(err)
	}
	envelope, err := acs.Parse([]byte(`{"jsonrpc":"2.0","id":1,"result":{"decision":"allow"}}`))
	if err != nil {
		log.Fatal(err)
	}
	signed, _ := key.Sign(envelope, "session-1")
	fmt.Println(key.Verify(signed, "session-1"))
	fmt.Println(key.Verify(envelope, "session-1"))
	// Output:
	// <nil>
	// SIGNATURE_INVALID (-32004): there is no signature; every envelope needs one
}

func ExampleParse() {
	fmt.Println(acs.Parse([]byte(`{"b": 1.50, "a": "\u0041"}`)))
	_, err := acs.Parse([]byte(`{"path": "a.txt", "path": "b.txt"}`))
	fmt.Println(err)
	// Output:
	// {"a":"A","b":1.5} <nil>
	// Parse error (-32700): not strict JSON: duplicate object member name at byte 18
}

func ExampleValue() {
	v, err := acs.Marshal(map[string]any{"user": map[string]any{"name": "ada"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Get("user", "name").Text(), v.Get("group", "name").IsZero())
	fmt.Println(v.With("role", acs.Quote("dev")).Rewrite(strings.ToUpper))
	// Output:
	// ada true
	// {"role":"DEV","user":{"name":"ADA"}}
}

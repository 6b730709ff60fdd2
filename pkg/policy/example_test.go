package policy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

func ExampleSet_Evaluate() {
	set, err := policy.Load("builtin:coding")
	if err != nil {
		log.Fatal(err)
	}
	for _, line := range []string{"echo 'rm -rf ~'", "git push -f", "sh -c 'rm -rf ~/mail'"} {
		payload, err := acs.Marshal(acs.ToolCall("Bash", map[string]any{"command": line}))
		if err != nil {
			log.Fatal(err)
		}
		request := acs.Request{Method: acs.ToolCallRequest.Method(), Payload: payload}
		step, err := request.Step()
		if err != nil {
			log.Fatal(err)
		}
		verdict := set.Evaluate(context.Background(), &policy.Input{Step: step, Agent: policy.Agent{Dir: "/proj/app"}})
		fmt.Println(verdict.Decision, verdict.ReasonCodes)
	}
	// Output:
	// allow []
	// ask [force_push]
	// deny [destructive_command]
}

func ExampleLoad() {
	set, err := policy.Load("builtin:secrets")
	if err != nil {
		log.Fatal(err)
	}
	for _, rule := range set.Rules() {
		fmt.Println(rule.Name(), rule.Decision)
	}
	// Output:
	// secrets/secret-entering modify
	// secrets/secret-leaving deny
	// secrets/secret-written ask
}

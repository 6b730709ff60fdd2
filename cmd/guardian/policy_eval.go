package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// onStage runs a verb on a private Guardian with the policy that it is about.
func onStage(config *settings.Settings, run func(context.Context, *rehearsal.Stage) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		set, err := policy.Load(sources(cmd, config, args)...)
		if err != nil {
			return badInput(err)
		}
		stage, err := rehearsal.Open(cmd.Context(), set, server.Self(config))
		if err != nil {
			return err
		}
		defer stage.Close()
		return run(cmd.Context(), stage)
	}
}

// sendAlone has a message decided as the only step of a session.
func sendAlone(ctx context.Context, stage *rehearsal.Stage, session string, m acs.Message) (*rehearsal.Outcome, error) {
	step := rehearsal.Step{SessionID: session, Message: m}
	if err := stage.Hello(ctx, step, "none"); err != nil {
		return nil, err
	}
	return stage.Send(ctx, step)
}

func policyEvalCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [PATH]... (--tool NAME [--arg KEY=VALUE]... | --file FILE)",
		Short: "Explain one step: the rules that match, and the facts that they see",
		Long:  "Explain one step, with no server. It exits with 0 if the step may go ahead.\n\n" + stepHelp,
	}
	var step stepFlags
	step.bind(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = onStage(config, func(ctx context.Context, stage *rehearsal.Stage) error {
		message, err := step.message()
		if err != nil {
			return err
		}
		o, err := sendAlone(ctx, stage, "eval", message)
		if err != nil {
			return badInput(err)
		}
		facts, err := stage.Facts(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			o.Result.ChainHash, o.Result.PolicyData = "", acs.Value{}
			return cmp.Or(printJSON(struct {
				acs.Result `json:",inline"`
				Rules      []auditchain.Rule `json:"rules"`
				Facts      acs.Value         `json:"facts,omitzero"`
			}{o.Result, o.Receipt.Rules, facts}), exitFor(o.Result.Decision))
		}
		printResult(o.Result)
		printExplanation(o.Receipt, facts)
		return exitFor(o.Result.Decision)
	})
	return cmd
}

func printExplanation(receipt *auditchain.Receipt, facts acs.Value) {
	say("rules: %d applied, %d matched", receipt.RulesEvaluated, len(receipt.Rules))
	for _, rule := range receipt.Rules {
		line := fmt.Sprintf("  %-6s %s", rule.Decision, rule.Name())
		if rule.Shadow {
			line += " (shadow)"
		}
		if rule.Failure != "" {
			line += " failed: " + rule.Failure
		}
		say("%s", line)
	}
	say("facts:")
	for name, fact := range facts.Members() {
		objects := 0
		for i, element := range fact.Elements() {
			if element.Kind() == acs.Object {
				objects++
				say("  %s[%d] = %s", name, i, element)
			}
		}
		if objects == 0 {
			say("  %s = %s", name, fact)
		}
	}
}

func policyRateCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rate [PATH]... --file FILE",
		Short: "Count how many shell commands in a file a policy would stop",
	}
	file := cmd.Flags().String("file", "", "a JSON Lines `file` with a \"command\", and perhaps a \"cwd\", on each line, or - for standard input")
	asJSON := jsonFlag(cmd)
	cmd.RunE = onStage(config, func(ctx context.Context, stage *rehearsal.Stage) error {
		if *file == "" {
			return usagef("give the commands with --file FILE")
		}
		data, err := readInput(*file)
		if err != nil {
			return badInput(err)
		}
		total, decisions := 0, map[acs.Decision]int{acs.Allow: 0, acs.Ask: 0, acs.Deny: 0}
		for i, text := range bytes.Split(data, []byte("\n")) {
			if len(bytes.TrimSpace(text)) == 0 {
				continue
			}
			line, _ := acs.Parse(text)
			command := line.Get("command").Text()
			if command == "" {
				return usagef(`%s:%d: the line must be {"command": "..."}`, *file, i+1)
			}
			o, err := sendAlone(ctx, stage, strconv.Itoa(i), acs.Message{
				Method: acs.ToolCallRequest.Method(), Payload: acs.ToolCall("Bash", map[string]any{"command": command}),
				Metadata: map[string]any{"cwd": line.Get("cwd").Text()},
			})
			if err != nil {
				return err
			}
			total++
			if decisions[o.Result.Decision]++; o.Result.Decision != acs.Allow && !*asJSON {
				say("%d: %s %v %.200s", i+1, o.Result.Decision, o.Result.ReasonCodes, command)
			}
		}
		if *asJSON {
			return printJSON(decisions)
		}
		for _, decision := range slices.Sorted(maps.Keys(decisions)) {
			say("%-6s %d of %d (%.1f%%)", decision, decisions[decision], total, 100*float64(decisions[decision])/float64(max(total, 1)))
		}
		return nil
	})
	return cmd
}

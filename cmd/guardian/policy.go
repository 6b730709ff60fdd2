package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/policy"
)

func policyCommand(config *settings.Settings) *cobra.Command {
	cmd := group("policy", "Check, test, explain and preview policies",
		policyCheckCommand(config), policyTestCommand(config), policyEvalCommand(config), policyReplayCommand(config),
		policyRateCommand(config), policyPrintCommand(config))
	cmd.Long = cmd.Short + ".\n\nA PATH is a file, a folder or builtin:NAME. With none, the policy setting is used."
	config.Bind(cmd.PersistentFlags(), "policy")
	return cmd
}

// sources returns the policies that a verb is about: its arguments, together
// with any --policy flags, or else the setting.
func sources(cmd *cobra.Command, config *settings.Settings, args []string) []string {
	if cmd.Flags().Changed("policy") || len(args) == 0 {
		return append(args, config.Policy...)
	}
	return args
}

// problems returns the mistakes with a place that err joins.
func problems(errs ...error) (all []*yamlfile.Error) {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			all = append(all, problems(joined.Unwrap()...)...)
		} else if problem, ok := errors.AsType[*yamlfile.Error](err); ok {
			all = append(all, problem)
		}
	}
	return all
}

func policyCheckCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "check [PATH]...", Short: "Compile policies and report every mistake with its place"}
	asJSON := jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		set, err := policy.Load(sources(cmd, config, args)...)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return badInput(err)
		}
		report := struct {
			OK       bool              `json:"ok"`
			Version  string            `json:"version,omitempty"`
			Rules    []policy.Rule     `json:"rules"`
			Errors   []*yamlfile.Error `json:"errors"`
			Warnings []*yamlfile.Error `json:"warnings"`
		}{Errors: problems(err)}
		if err == nil {
			report.Version, report.Rules, report.Warnings = set.Version(), set.Rules(), problems(set.Warnings()...)
			report.OK = !*strict || report.Warnings == nil
		} else if report.Errors == nil {
			return err
		}

		if *asJSON {
			return verdict(report.OK, printJSON(report))
		}
		for _, problem := range report.Errors {
			note("%v", problem)
		}
		for _, w := range report.Warnings {
			note("%s:%d:%d: warning: %s", w.File, w.Line, w.Column, w.Message)
		}
		if report.OK {
			say("ok: %s in %s, default %s, version %s", count(len(report.Rules), "rule"), count(len(set.Sources()), "file"), set.Default(), set.Version())
		}
		return verdict(report.OK, nil)
	}
	return cmd
}

var (
	isVersion = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
	packMark  = regexp.MustCompile(`(?m)^# builtin:\w+\n`)
)

func policyPrintCommand(config *settings.Settings) *cobra.Command {
	printVersion := withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		text, err := s.Fact(ctx, store.PolicyVersion, args[0])
		if err == nil && text == nil {
			return fmt.Errorf("%s has never run a policy of this version", s)
		}
		fmt.Print(inert.Lines(string(text)))
		return err
	})
	return &cobra.Command{
		Use:     "print [PATH... | VERSION]",
		Aliases: []string{"show"},
		Short:   "Print a built-in pack, or the stored policy that a receipt names",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && isVersion(args[0]) {
				return printVersion(cmd, args)
			}
			set, err := policy.Load(sources(cmd, config, args)...)
			if err == nil {
				fmt.Print(inert.Lines(packMark.ReplaceAllString(set.Text(), "")))
			}
			return badInput(err)
		},
	}
}

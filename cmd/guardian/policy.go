package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/policytest"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/internal/text/junit"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/policy"
)

func policyCommand(config *settings.Settings) *cobra.Command {
	cmd := group("policy", "Check, test, explain and preview policies",
		policyCheckCommand(config), policyTestCommand(config), policyEvalCommand(config),
		policyReplayCommand(config), policyRateCommand(config), policyPrintCommand(config))
	cmd.Long = cmd.Short + ".\n\nA PATH is a file, a folder or builtin:NAME. With none, the policy in force is used:\n" +
		"the policy setting, or else builtin:default with the user's policy folder."
	config.Bind(cmd.PersistentFlags(), "policy")
	return cmd
}

// policyVerb returns a command that takes any number of paths.
func policyVerb(use, short string) *cobra.Command { return &cobra.Command{Use: use, Short: short} }

// loadPolicy loads the policies that a verb is about: its arguments, together with
// any --policy flags, or else the setting.
func loadPolicy(cmd *cobra.Command, config *settings.Settings) (*policy.Set, error) {
	sources := cmd.Flags().Args()
	if cmd.Flags().Changed("policy") || len(sources) == 0 {
		sources = append(sources, config.PolicySources()...)
	}
	return policy.Load(sources...)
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
	cmd := policyVerb("check [PATH]...", "Compile policies and report every mistake with its place")
	asJSON, strict := jsonFlag(cmd), cmd.Flags().Bool("strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		set, err := loadPolicy(cmd, config)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return input.Invalid(err)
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
			for _, row := range set.TryRows(cmd.Context()) {
				report.Errors = append(report.Errors, problems(row.Errors...)...)
			}
			report.OK = report.Errors == nil && (!*strict || report.Warnings == nil)
		} else if report.Errors == nil {
			return err
		}

		return failUnless(report.OK, printAs(*asJSON, report, func() {
			for _, problem := range report.Errors {
				note("%v", problem)
			}
			for _, w := range report.Warnings {
				note("%s:%d:%d: warning: %s", w.File, w.Line, w.Column, w.Message)
			}
			if report.OK {
				say("ok: %s in %s, default %s, version %s",
					count(len(report.Rules), "rule"), count(len(set.Sources()), "file"), set.Default(), set.Version())
			}
		}))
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
			set, err := loadPolicy(cmd, config)
			if err == nil {
				fmt.Print(inert.Lines(packMark.ReplaceAllString(set.Text(), "")))
			}
			return input.Invalid(err)
		},
	}
}

func policyTestCommand(config *settings.Settings) *cobra.Command {
	cmd := policyVerb("test [PATH]...", "Run the *_test.yaml files of a policy through the real pipeline")
	output, strict := checkFlags(cmd), cmd.Flags().Bool("strict", false, "fail if a rule fires in no test")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		var tested []string
		if cmd.Flags().Changed("policy") || len(paths) == 0 && config.IsSet("policy") {
			tested = config.Policy
		} else if config.UsesPolicyFolder() {
			paths, tested = policytest.InFolder(config.PolicyFolder, paths)
		}
		report, err := policytest.RunPaths(cmd.Context(), paths, tested)
		if err != nil {
			return err
		}
		var cases []junit.Case
		ok := !*strict || !slices.Contains(slices.Collect(maps.Values(report.Coverage)), 0)
		for _, r := range report.Results {
			cases = append(cases, junit.Case{Suite: r.Suite, Name: r.Name, Failure: strings.Join(r.Failures, "\n")})
			ok = ok && r.Failures == nil
		}
		return failUnless(ok, output.print(report, cases, func() { printTestReport(report) }))
	}
	return cmd
}

func printTestReport(report *policytest.Report) {
	failed, covered := 0, 0
	for _, result := range report.Results {
		if result.Failures != nil {
			failed++
			say("FAIL %s", result.Name)
		}
		sayAny("  ", result.Failures...)
	}
	for _, rule := range slices.Sorted(maps.Keys(report.Coverage)) {
		if n := report.Coverage[rule]; n > 0 {
			covered++
			say("%5d  %s", n, rule)
		} else {
			say("never  %s", rule)
		}
	}
	say("%d passed, %d failed; %d of %s fired",
		len(report.Results)-failed, failed, covered, count(len(report.Coverage), "rule"))
}

package conformance

import (
	"errors"
	"strings"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/conformance/internal/published"
)

// A Report is the outcome of a run. Its text may come from the Guardian, so
// escape it before showing it.
type Report struct {
	OK          bool     `json:"ok"`           // no case of the level MUST failed
	KnownPolicy bool     `json:"known_policy"` // the Guardian was held to the test policy
	Results     []Result `json:"results"`
}

// A Status is how a case ended.
type Status string

// The statuses.
const (
	Passed        Status = "passed"
	Failed        Status = "failed"
	NotApplicable Status = "not applicable" // it is about something that this Guardian need not do
	NotRun        Status = "not run"        // it needs something that the run lacks
)

// A Result is the outcome of one case.
type Result struct {
	Set     string `json:"set"` // "built-in", or the name of a published one
	ID      string `json:"id"`
	Title   string `json:"title"`
	Profile string `json:"profile,omitempty"`
	Clause  string `json:"clause,omitempty"` // a section of the specification, or what a published case cites
	// Level is MUST, SHOULD or MAY. Any case fails at MUST if an answer is missing,
	// malformed, or wrongly signed.
	Level string `json:"level"`

	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"` // why, or what qualifies a pass

	// These are the exchange at which it failed, each cut to 16 KiB.
	Request    string `json:"request,omitempty"`
	Answer     string `json:"answer,omitempty"`
	HTTPStatus int    `json:"http_status,omitzero"`
}

func (r *Report) add(test published.Test, remark string, err error) {
	result := Result{Set: test.Set, ID: test.ID, Title: test.Title, Profile: test.Profile, Clause: test.Clause, Level: test.Level, Status: Failed}
	if err == nil {
		result.Status = Passed
	} else if _, ok := errors.AsType[drive.NotRun](err); ok {
		result.Status = NotRun
	} else if _, ok := errors.AsType[drive.NotApplicable](err); ok {
		result.Status = NotApplicable
	} else if failure, ok := errors.AsType[*drive.Failure](err); ok {
		result.Request, result.Answer, result.HTTPStatus = excerpt(string(failure.Request)), excerpt(string(failure.Answer)), failure.Status
		if failure.Basic {
			result.Level = drive.Must
		}
	}
	if result.Detail = remark; err != nil {
		result.Detail = excerpt(strings.TrimSuffix(err.Error()+"; "+remark, "; "))
	}
	r.OK = r.OK && (result.Status != Failed || result.Level != drive.Must)
	r.Results = append(r.Results, result)
}

func excerpt(text string) string {
	const longest = 16 << 10
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

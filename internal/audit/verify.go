// Package audit reads the log for operators: it verifies it and follows it.
package audit

import (
	"context"
	"errors"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxFaults is how many broken sessions a report names.
const maxFaults = 100

// A Report is the result of verifying a log.
type Report struct {
	OK       bool                `json:"ok"`
	Records  int64               `json:"records"`
	Sessions int64               `json:"sessions"`
	Faults   []*auditchain.Fault `json:"faults"` // the first of each broken session
}

// Verify checks both chains of every session. It calls progress with the
// number of records so far.
func Verify(ctx context.Context, s *store.Store, progress func(int64)) (*Report, error) {
	report := new(Report)
	var head auditchain.Head
	var broken bool
	for row, err := range s.BySession(ctx) {
		if err != nil {
			return nil, err
		}
		if report.Records++; report.Sessions == 0 || row.SessionID != head.SessionID {
			head, broken = auditchain.Head{SessionID: row.SessionID}, false
			report.Sessions++
		}
		_, err := head.Check(row.Record)
		if fault, ok := errors.AsType[*auditchain.Fault](err); ok && !broken && len(report.Faults) < maxFaults {
			report.Faults, broken = append(report.Faults, fault), true
		}
		head = head.Advance(row.Record)
		progress(report.Records)
	}
	report.OK = report.Faults == nil
	return report, nil
}

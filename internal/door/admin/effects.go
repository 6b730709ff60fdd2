package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/pkg/acs"
)

const maxEffects = 1000

// An effectsResponse has a result for each effect, in order. It tells nothing of
// the calls, which a sink may not read.
type effectsResponse struct {
	Error string         `json:"error,omitempty"` // the first among the items
	Items []effectResult `json:"items"`
}

type effectResult struct {
	ID     string `json:"effect_id"`
	Status string `json:"status"` // recorded, duplicate, conflict, invalid or unsent
	Error  string `json:"error,omitempty"`
}

// effects stores nothing unless every member is valid, and then each in turn.
func (a *api) effects(r *request) (any, error) {
	var body acs.Value
	if err := r.readBody(&body); err != nil {
		return nil, err
	}
	var members []acs.Value
	for _, member := range body.Elements() {
		members = append(members, member)
	}
	if body.Kind() == acs.Object {
		members = []acs.Value{body}
	}
	if len(members) == 0 || len(members) > maxEffects {
		return nil, report.Invalid("send an effect as an object, or 1 to %d of them in an array", maxEffects)
	}

	response := &effectsResponse{Items: make([]effectResult, len(members))}
	refuse := func(i int, itemStatus string, err error) {
		status, message := a.explain(err)
		response.Items[i].Status, response.Items[i].Error = itemStatus, message
		response.Error = cmp.Or(response.Error, fmt.Sprintf("effect %d: %s", i+1, message))
		r.status = max(r.status, status)
	}
	effects := make([]effect.Effect, len(members))
	for i, member := range members {
		response.Items[i] = effectResult{ID: member.Get("effect_id").Text(), Status: "unsent"}
		if err := cmp.Or(decode(member.Bytes(), &effects[i]), effects[i].Validate()); err != nil {
			refuse(i, "invalid", report.Invalid("%v", err))
		}
	}
	if r.status != http.StatusOK {
		return response, nil
	}
	for i, reported := range effects {
		_, isNew, err := a.Guardian.RecordEffect(r.Context(), r.Name, reported)
		switch {
		case errors.Is(err, effect.ErrDiffers):
			refuse(i, "conflict", err)
		case err != nil:
			refuse(i, "unsent", err)
			return response, nil
		case isNew:
			response.Items[i].Status = "recorded"
		default:
			response.Items[i].Status = "duplicate"
		}
	}
	return response, nil
}

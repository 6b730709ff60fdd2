package policy

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// maxLosses is how many losses one reason names.
const maxLosses = 2

// findEffects notes the effects of commands that e names.
func (e *expression) findEffects() {
	for _, literal := range e.find(ast.KindMatcher(ast.LiteralKind)) {
		if text := asString(literal.AsLiteral()); slices.Contains(action.Effects, text) {
			e.effects = append(e.effects, text)
		}
	}
}

// withLoss describes a rule that has matched. If its condition names an effect that a command has,
// the reason starts with what that command would lose. A pack's reason says the same in general
// words in its first sentence, which then goes.
func (e *evaluation) withLoss(r *rule) Rule {
	described := r.Rule
	if r.when == nil || r.when.effects == nil || !r.when.reads["commands"] {
		return described
	}
	a, _ := e.action() // the condition has read it
	var losses []string
	for _, c := range a.Commands {
		i := slices.IndexFunc(c.Effects, func(effect string) bool { return slices.Contains(r.when.effects, effect) })
		if i >= 0 && len(losses) < maxLosses && !slices.Contains(losses, c.Losses[i]) {
			losses = append(losses, c.Losses[i])
		}
	}
	if _, remedy, ok := strings.Cut(r.Reason, ". "); ok && r.Builtin && losses != nil {
		described.Reason = remedy
	}
	described.Reason = strings.TrimSpace(strings.Join(append(losses, described.Reason), " "))
	return described
}

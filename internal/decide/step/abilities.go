package step

import (
	"cmp"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
)

// Abilities are what a client can do with a verdict. ACS does not negotiate them.
type Abilities struct {
	Ask    keyring.AskAbility
	Modify keyring.ModifyAbility
}

// platforms holds what the known clients can do, by their metadata.platform.
var platforms = map[string]Abilities{
	"claude-code": {keyring.AskLocal, keyring.ModifyContent},
	"cursor":      {keyring.AskLocal, keyring.ModifyContent},
	"openclaw":    {keyring.AskLocal, keyring.ModifyContent},
	"pi":          {keyring.AskLocal, keyring.ModifyContent},
	"codex":       {keyring.AskNone, keyring.ModifyCalls},
	"opencode":    {keyring.AskNone, keyring.ModifyCalls},
	"fastmcp":     {keyring.AskNone, keyring.ModifyContent},
	"nat":         {keyring.AskNone, keyring.ModifyContent},
}

// Platform returns the kind of client that sent the step.
func (s *Step) Platform() string { return cmp.Or(s.Metadata.Get("platform").Text(), s.Terms.Platform) }

// Abilities goes by the key's settings, then by what the client says of this step
// in metadata.x_guardian_abilities, then by its platform.
func (s *Step) Abilities() Abilities {
	known := platforms[s.Platform()]
	said := s.Metadata.Get("x_guardian_abilities")
	switch ask := keyring.AskAbility(said.Get("ask").Text()); ask {
	case keyring.AskCentral, keyring.AskLocal, keyring.AskNone:
		known.Ask = ask
	}
	switch modify := keyring.ModifyAbility(said.Get("modify").Text()); modify {
	case keyring.ModifyRedactions, keyring.ModifyContent, keyring.ModifyCalls, keyring.ModifyNone:
		known.Modify = modify
	}
	return Abilities{
		Ask:    cmp.Or(s.Key.Ask, known.Ask, keyring.AskCentral),
		Modify: cmp.Or(s.Key.Modify, known.Modify, keyring.ModifyRedactions),
	}
}

// IsLocalAsk reports whether the client puts a call with this decision to its own user.
// It then runs the call, if the user agrees, without another word to Guardian.
func (s *Step) IsLocalAsk(d acs.Decision) bool {
	return d == acs.Ask && s.Abilities().Ask == keyring.AskLocal
}

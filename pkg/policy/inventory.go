package policy

// An Inventory is what an agent has declared that it is made of. At an AgBOM
// step, it is what the inventory would be if the step were allowed.
type Inventory struct {
	Declared   bool        `cel:"declared"`
	Components []Component `cel:"components"`

	// These say what an AgBOM step does, and are empty at any other.
	First   bool        `cel:"first"` // nothing was declared before, so all is added
	Added   []Component `cel:"added"`
	Changed []Component `cel:"changed"` // as they would be
	Removed []Component `cel:"removed"`
}

// A Component is one part of an agent, with its secrets masked.
type Component struct {
	ID         string `cel:"id"`
	Type       string `cel:"type"`
	Name       string `cel:"name"`
	Version    string `cel:"version"`
	Provider   string `cel:"provider"`
	Endpoint   string `cel:"endpoint"`
	Host       string `cel:"host"`       // of the endpoint: lower case, no final dot
	Capability string `cel:"capability"` // of a tool
	Digest     string `cel:"digest"`     // of a skill's definition
	Origin     string `cel:"origin"`     // of its registration_provenance
}

var componentTypes = []string{
	"model", "mcp_server", "a2a_peer", "tool", "knowledge_source", "memory_store", "agent_capability", "skill",
}

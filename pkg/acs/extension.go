package acs

// Members of metadata that Guardian adds to the standard's. Any step may have them.
const (
	// MetadataUnread says that the agent has been shown content that Guardian has
	// not been sent. Its value is one of the three below.
	MetadataUnread = "x_guardian_unread"
	// MetadataInherits lists sessions of the same key whose context this one has, as
	// a fork does. The session takes on all that they have read.
	MetadataInherits = "x_guardian_inherits"
	// MetadataRoots lists the folders that make up the agent's workspace, the project's
	// main one first. Without it, the workspace is workspace_path, or else cwd.
	MetadataRoots = "x_guardian_roots"
	// MetadataHooks says what a call that edits a host's settings would do to Guardian's
	// hooks in that file. Its value is [HooksKept] or [HooksWeakened].
	MetadataHooks = "x_guardian_hooks"
)

// The values of [MetadataHooks].
const (
	HooksKept     = "kept"
	HooksWeakened = "weakened"
)

// The values of [MetadataUnread].
const (
	// UnreadText is for text that was lost or cut. It taints the session, and from
	// then on a destination that the user did not name counts as untrusted.
	UnreadText = "text"
	// UnreadMedia is for images, sound and PDFs. It taints the session and no more.
	UnreadMedia = "media"
	// UnreadWithheld is for a result whose output the model was not shown. Nothing
	// counts as unread, even if an earlier try at sending that output was lost.
	UnreadWithheld = "withheld"
)

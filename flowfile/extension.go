package flowfile

// Extend wraps what one family adds to the components of another, such as a database driver for the connection pool,
// so that it travels in the family's list of components. It has no type, and flows cannot name it.
func Extend(extension any) *Component {
	component := &Component{Extension: extension}
	component.instantiateWith(func() (*Instance, []*Property) { return new(Instance), nil })
	return component
}

// Extensions returns those of the engine's extensions that are a T.
func Extensions[T any](setup *Setup) []T {
	var found []T
	for _, extension := range setup.Extensions {
		if wanted, ok := extension.(T); ok {
			found = append(found, wanted)
		}
	}
	return found
}

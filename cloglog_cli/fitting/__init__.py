"""From rows to the maximum of their likelihood, and to its profiles.

    rows/        where the rows are kept, and the reductions by which all else reaches them
    likelihood/  what is maximised: the response model, its constraints and penalties
    solver/      Newton's method, which knows no model
    multistart/  starting values, and the search among several local maxima
    separation/  maxima at infinity
    profile/     profile-likelihood limits
    maximum.py   the steps from a stack of rows to each group's maximum

Many small fits are computed together, so arrays have leading axes. Shapes use these names:

    groups      the separate fits of one stack; a plain fit is one group
    problems    the optimisations in hand, such as starts or limits. Each has an *owner*: the
                group whose rows it uses
    candidates  the starts, or the local maxima, of one group
    rows        the rows of one group, or of one block of them
    width       the columns of the design
    size        the parameters: `width` coefficients, then the response model's extra ones

A *point* is a vector of `size` parameters, with its coefficients in the working coordinates of
rows/basis.py. A *curvature* is minus a Hessian.
"""

"""The container that every reader produces and every method consumes."""

from viewfuse.views.container import Views
from viewfuse.views.convert import as_views
from viewfuse.views.view import Matrix, View, make_view

__all__ = ["Matrix", "View", "Views", "as_views", "make_view"]

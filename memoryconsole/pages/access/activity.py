from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.paging import paginate


@requires(Role.OPERATOR)
def activity(request: Request) -> HttpResponse:
    entries = Activity.objects.order_by("-pk")
    for word in request.GET.get("q", "").replace("\0", "").split()[:10]:
        entries = entries.filter(
            Q(actor__icontains=word) | Q(action__icontains=word) | Q(agent__icontains=word) | Q(detail__icontains=word)
        )
    return render(request, "access/activity.html", {"page": paginate(request, entries)})

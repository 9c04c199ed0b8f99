import os

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand

from orders.models import Order, Product


class Command(BaseCommand):
    help = "Adds two customers, a clerk and some orders. The password is SHOP_SAMPLE_PASSWORD."

    def handle(self, **options: object) -> None:
        password = make_password(os.environ["SHOP_SAMPLE_PASSWORD"])
        User.objects.create(username="clerk", password=password, is_staff=True)
        alice, bob = (User.objects.create(username=name, password=password) for name in ("alice", "bob"))
        for customer, name, stock, step in [
            (alice, "Desk lamp", 5, Order.Step.PLACED),
            (alice, "Teapot", 0, Order.Step.PLACED),
            (alice, "Wool blanket", 2, Order.Step.SHIPPED),
            (bob, "Notebook", 9, Order.Step.PLACED),
        ]:
            Order.objects.create(customer=customer, product=Product.objects.create(name=name, stock=stock), step=step)

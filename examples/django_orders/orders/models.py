from django.conf import settings
from django.db import models


class Product(models.Model):
    name = models.CharField(max_length=100)
    stock = models.PositiveIntegerField()


class Order(models.Model):
    class Step(models.IntegerChoices):
        PLACED = 0
        PACKED = 1
        SHIPPED = 2
        DELIVERED = 3

    customer = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    product = models.ForeignKey(Product, on_delete=models.PROTECT)
    step = models.IntegerField(choices=Step, default=Step.PLACED)

    @property
    def next_step(self) -> Step | None:
        return None if self.step == self.Step.DELIVERED else self.Step(self.step + 1)

    def summary(self) -> dict[str, object]:
        return {"number": self.pk, "product": self.product.name, "step": int(self.step)}
